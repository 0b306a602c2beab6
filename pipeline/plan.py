"""A plan: all that decides which rows a command wants. It is made once, and never changed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from standfirst.data.corpora.entry import Entry
from standfirst.data.recipe import Recipe
from standfirst.data.store.cache import Cache


@dataclass(frozen=True)
class RunOptions:
    """How stages run. None of it changes a row."""

    executor: str = "local"
    workers: int | None = None
    part: tuple[int, int] = (0, 1)  # this process takes part i of n, counted from 0
    retry: bool = False
    max_failed: float = 0.05  # the share of a stage's rows

    def too_many(self, failed: int, rows: int) -> bool:
        """Judge the failures. A handful is no sign of a fault, unless it is most of the corpus."""
        handful = min(10, max(3, rows // 2))
        return failed > max(handful, self.max_failed * rows)


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    cache: Cache
    entries: Callable[[], Iterable[Entry]] | None  # lists the corpus
    references: bool = True  # False for new articles, whose summaries and splits are not read
    kg: str | None = None
    builds_graph: bool = True  # If not, `graph_shard` is used as it is, or there is no graph.
    graph_key: str | None = None  # of the graph that this corpus had before
    graph_shard: Path | None = None
    gallery: str | None = None
    gallery_cache: Cache | None = None  # where its rows outlive a scratch cache
    download: bool = True  # whether a missing model may be fetched
    options: RunOptions = field(default_factory=RunOptions)

    @property
    def max_images(self) -> int:
        """How many of an article's images the stages work on."""
        return self.recipe.vision.max_images

    def check(self, settings: Mapping[str, Any]) -> None:
        """Refuse a stage's settings before they cost any time. A plan with a model may."""
