"""Progress, with its rate and the time left, on standard error."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")

_SECONDS_BETWEEN_LINES = 10
# tqdm's own formats turn a slow rate over, and write "2.69s/ articles".
_WITH_TOTAL = "{l_bar}{bar}| {n_fmt}/{total_fmt} [{elapsed}<{remaining}, {rate_noinv_fmt}{postfix}]"
_WITHOUT_TOTAL = "{desc}: {n_fmt}{unit} [{elapsed}, {rate_noinv_fmt}]"


class _Lines(tqdm):  # type: ignore[type-arg]
    """For a log file or a pipe: a whole line now and then, and no bar that is redrawn."""

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:
            print(self, file=sys.stderr, flush=True)

    def close(self) -> None:
        self.disable = True
        self._instances.discard(self)  # type: ignore[attr-defined]


def progress(
    name: str, total: int | None, unit: str, initial: int = 0, delay: float = 1
) -> "tqdm[Any]":
    """Make a bar that shows after `delay` seconds."""
    interactive = sys.stderr.isatty()
    kind: type[tqdm[Any]] = tqdm if interactive else _Lines
    return kind(
        desc=name,
        total=total,
        initial=initial,
        unit=f" {unit}",
        bar_format=_WITH_TOTAL if total else _WITHOUT_TOTAL,
        delay=delay,
        mininterval=0.2 if interactive else _SECONDS_BETWEEN_LINES,
        miniters=1,
        smoothing=0,
        dynamic_ncols=interactive,
        disable=not logging.getLogger("standfirst").isEnabledFor(logging.INFO),
    )


def counted(items: Iterable[T], name: str, total: int | None, unit: str) -> Iterator[T]:
    with progress(name, total, unit) as bar:
        for item in items:
            yield item
            bar.update()


def above_progress_bars() -> AbstractContextManager[None]:
    """Take any bars off a terminal while something else is printed."""
    return tqdm.external_write_mode() if sys.stderr.isatty() else nullcontext()
