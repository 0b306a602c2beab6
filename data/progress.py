"""Progress bars, with rate and time left, on standard error."""

import logging
import sys
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(
    name: str, total: int | None, unit: str, initial: int = 0, delay: float = 1
) -> "tqdm[Any]":
    """A bar that shows after `delay` seconds, and updates rarely in a log file."""
    interactive = sys.stderr.isatty()
    return tqdm(
        desc=name,
        total=total,
        initial=initial,
        unit=f" {unit}",
        delay=delay,
        mininterval=0.2 if interactive else 10,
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
