"""Keeping workers busy without reading the whole input ahead of them."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait

from standfirst.pipeline.executors.chunks import Chunk, Result


def windowed(
    submit: Callable[[Chunk], "Future[Result]"], chunks: Iterator[Chunk], workers: int
) -> Iterator[Result]:
    running: set[Future[Result]] = set()
    while True:
        while len(running) < 2 * workers and (chunk := next(chunks, None)):
            running.add(submit(chunk))
        if not running:
            return
        done, running = wait(running, return_when=FIRST_COMPLETED)
        yield from (future.result() for future in done)
