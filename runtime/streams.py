"""Several batches at a time on a CPU, each on its share of the cores.

One batch on all cores leaves them idle in Python and at every operation's end. Several also overlap
one's arithmetic with another's waiting for memory.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")
_MOST_STREAMS = 4  # They share one Python interpreter.
_stream = threading.local()


def stream_count(device: torch.device) -> int:
    """Return the number of equal shares that leaves the fewest cores idle; of those, the most."""
    threads = torch.get_num_threads()
    if device.type != "cpu" or threads == 1:
        return 1
    counts = range(2, min(threads, _MOST_STREAMS) + 1)
    return max(counts, key=lambda count: (-(threads % count), count))


def in_streams(
    work: Callable[[T], R], batches: Sequence[T], device: torch.device
) -> Iterator[tuple[int, R]]:
    """Yield each batch's number and result, as they finish."""
    streams, threads = min(stream_count(device), len(batches)), torch.get_num_threads()
    if streams <= 1:
        yield from enumerate(map(work, batches))
        return
    abandoned = threading.Event()

    def start() -> None:
        _stream.abandoned = abandoned
        torch.get_num_threads()  # A thread's first call would undo the next.
        torch.set_num_threads(threads // streams)

    pool = ThreadPoolExecutor(streams, initializer=start)
    try:
        numbers = {pool.submit(work, batch): number for number, batch in enumerate(batches)}
        yield from ((numbers[done], done.result()) for done in as_completed(numbers))
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def stop_if_abandoned() -> None:
    """End a stream whose caller has left. Long work calls this, so that Ctrl-C is quick."""
    if hasattr(_stream, "abandoned") and _stream.abandoned.is_set():
        raise CancelledError
