"""Grouping examples so that each group fits in memory."""

from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar


class Sized(Protocol):
    @property
    def size(self) -> int: ...


S = TypeVar("S", bound=Sized)


def within_budget(examples: Iterable[S], budget: int) -> Iterator[list[S]]:
    """Yield consecutive examples in groups of at most `budget` positions, or of one example."""
    group: list[S] = []
    used = 0
    for example in examples:
        if group and used + example.size > budget:
            yield group
            group, used = [], 0
        group.append(example)
        used += example.size
    if group:
        yield group
