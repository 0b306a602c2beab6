"""A thread a core, for stages whose work is done outside Python, as by a compiled network.

Threads start at once and share one copy of the weights, which processes do not.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from standfirst.runtime.processors import thread_count

T = TypeVar("T")
R = TypeVar("R")
_AHEAD = 16  # items a thread, so that one slow item does not leave the others idle


@dataclass(frozen=True)
class Threading:
    batch_size: int  # inputs that one thread prepares and computes at once
    most: int = 64  # threads that one interpreter keeps busy; more cores get a process each


class Threaded:
    """A stage whose `prepare` and `compute` may be called by several threads at once."""

    def threading(self) -> Threading | None:
        """Say how, or return None where its engine on this machine fills the cores by itself."""
        raise NotImplementedError


def threading_of(stage: object) -> Threading | None:
    return stage.threading() if isinstance(stage, Threaded) else None


def map_ahead(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield each item's result in order, reading only a little ahead of the threads."""
    count = thread_count()
    threads, pending = ThreadPoolExecutor(count), deque[Future[R]]()
    try:
        for item in items:
            pending.append(threads.submit(work, item))
            if len(pending) >= _AHEAD * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        threads.shutdown(cancel_futures=True)
