"""What the stages so far have made, as the next stage and the models read it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from standfirst.data.corpus import Corpus
from standfirst.data.detections import SOURCES, Detections
from standfirst.data.gallery import Gallery
from standfirst.data.graphs.graph import EmbeddedGraph
from standfirst.data.samples import Shards
from standfirst.data.store.keys import bucket, digest
from standfirst.data.store.rows import Keys, Rows
from standfirst.data.store.shards import Failure, Store, read_shard
from standfirst.pipeline.plan import Plan


@dataclass(frozen=True)
class StageStatus:
    """How one stage's rows stand against its inputs."""

    listed: Keys  # in the order of the inputs
    wanted: Keys  # each once
    todo: set[str]
    failures: dict[str, Failure]

    @property
    def done(self) -> int:
        return len(self.wanted) - len(self.todo) - len(self.failures)


@dataclass(frozen=True)
class Upstream:
    """A stage that had no input is in none of the mappings."""

    plan: Plan
    stores: Mapping[str, Store] = field(default_factory=dict)
    statuses: Mapping[str, StageStatus] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)  # what each stage has a row for
    ingested: Corpus | None = None
    built_graph: tuple[str, Path] | None = None  # its key and its shard
    gallery: Gallery | None = None

    @property
    def corpus(self) -> Corpus:
        assert self.ingested is not None, "`ingest` has not run"
        return self.ingested

    @cached_property
    def part(self) -> Corpus:
        """This process's articles. A part has all the images of its own articles."""
        part, parts = self.plan.options.part
        if parts == 1:
            return self.corpus
        rows = enumerate(self.corpus.read("id"))
        return self.corpus.take([index for index, row in rows if bucket(row["id"], parts) == part])

    @property
    def graph_shard(self) -> Path | None:
        return self.built_graph[1] if self.built_graph else self.plan.graph_shard

    def graph(self) -> EmbeddedGraph | None:
        return EmbeddedGraph(read_shard(self.graph_shard)) if self.graph_shard else None

    def rows(self, stage: str) -> Rows:
        return self.stores[stage].rows() if stage in self.stores else Rows()

    def only(self, stages: Collection[str]) -> "Upstream":
        """Hide the rows of all other stages, from a model that has not declared them."""
        return replace(self, stores={n: s for n, s in self.stores.items() if n in stages})

    def detections(self, sources: Iterable[str] | None = None) -> Detections:
        """Join what the detectors found. By default, faces count only if there is a gallery."""
        if sources is None:
            sources = [name for name in SOURCES if name != "faces" or self.plan.gallery]
        rows = {name: self.rows(name) for name in sources if name in self.stores}
        return Detections(rows, self.gallery if "faces" in rows else None)

    def shards(self) -> Shards:
        recipe = self.plan.recipe
        further = [name for name in recipe.model.token_stages() if name in self.stores]
        vision = self.stores["vision"].settings if "vision" in self.stores else {}
        encoder = {name: vision[name] for name in ("vision.model", "vision.grid") if vision}
        if further:
            encoder["model.tokens"] = digest([self.stores[name].settings for name in further])[:16]
        return Shards(
            self.corpus,
            self.plan.max_images,
            vision=self.rows("vision"),
            teacher=self.rows("teacher"),
            link=self.rows("link"),
            graph=self.graph(),
            encoder=encoder,
            detections=self.detections(),
            regions=self.rows("regions"),
            image_link=self.rows("image_link"),
            sizes=self.rows("sizes"),
            joined=recipe.model.join,
            image_tokens={n: self.rows(n) for n in further if self.units[n] == "images"},
            article_tokens={n: self.rows(n) for n in further if self.units[n] != "images"},
        )
