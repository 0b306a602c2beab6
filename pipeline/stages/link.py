"""`link` and `image_link`: a row a text, with its mentions of the graph's entities."""

import logging
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from standfirst.data.detections import SOURCES
from standfirst.data.graphs.graph import EmbeddedGraph
from standfirst.data.records import Article
from standfirst.data.relevance import detected_text
from standfirst.data.settings.entities import NO_ENCODER
from standfirst.data.store.keys import digest, digest_file
from standfirst.data.store.shards import read_shard
from standfirst.pipeline.linking import WEIGHTS
from standfirst.pipeline.linking.encoder import SentenceEncoder, encoder_folder, encoder_identity
from standfirst.pipeline.plan import Plan
from standfirst.pipeline.stage import ArticleStage, Exported, ImageStage, Keyed, Stage
from standfirst.pipeline.upstream import Upstream

if TYPE_CHECKING:
    from standfirst.pipeline.linking.linker import Linker

log = logging.getLogger(__name__)

MENTION = pa.struct(
    {
        "entity": pa.int32(),
        "id": pa.string(),
        "label": pa.string(),
        "sentence": pa.int32(),
        "start": pa.int32(),
        "end": pa.int32(),
        "confidence": pa.float32(),
    }
)
LINK = pa.schema({"entities": pa.list_(MENTION)})


@dataclass
class _Linking(Stage):
    """What both stages share: a linker over the plan's graph."""

    graph: Path  # its shard
    ner: str
    encoder: Path | None  # its folder; none where there is no description to encode

    version = 2
    rows_per_process = 500
    typical_row = (0.01, 2_000)

    @classmethod
    def is_wanted(cls, plan: Plan) -> bool:
        return plan.builds_graph or plan.graph_shard is not None

    @classmethod
    def has_input(cls, upstream: Upstream) -> bool:
        return upstream.ingested is not None and upstream.graph_shard is not None

    @classmethod
    def create(cls, upstream: Upstream) -> Self:
        shard, options = upstream.graph_shard, upstream.plan.recipe.link
        assert shard is not None
        encoder = None
        if options.encoder != NO_ENCODER and _has_descriptions(EmbeddedGraph(read_shard(shard))):
            encoder = encoder_folder(options.encoder, upstream.plan.download)
        return cls(shard, options.ner, encoder)

    def settings(self) -> dict[str, Any]:
        graph = EmbeddedGraph(read_shard(self.graph))
        return {
            "graph": graph.identity,
            "link.ner": self.ner and _pipeline_identity(self.ner),
            "link.encoder": encoder_identity(self.encoder) if self.encoder else NO_ENCODER,
            "link.weights": digest_file(WEIGHTS)[:16],
        }

    @cached_property
    def _linker(self) -> "Linker":
        return _linker(self.graph, self.ner, self.encoder)

    def load(self) -> None:
        _ = self._linker

    def compute(self, prepared: list[dict[str, Any]]) -> pa.RecordBatch:
        entities = [self._linker.link(**article) for article in prepared]
        return pa.record_batch([entities], LINK)


class Link(_Linking, ArticleStage):
    """Finds the graph's entities in each article."""

    name = "link"
    group = "entities"
    reads = "ingest", "graph"

    def prepare(self, item: Article) -> dict[str, Any]:
        return {"title": item.title, "text": item.text, "sentences": item.sentences}

    def review(self, upstream: Upstream, changed: bool) -> None:
        if not changed or not upstream.plan.references:
            return
        rows = upstream.rows(self.name)
        lengths = [batch["entities"].value_lengths().to_numpy() for batch in rows.batches]
        counts = np.concatenate(lengths)[rows.locate(upstream.statuses[self.name].wanted)]
        covered, each = np.mean(counts > 0), counts.mean()
        log.info(f"link: {covered:.0%} of articles have an entity; {each:.1f} mentions each")
        if covered < 0.5:
            log.warning(
                "the graph barely matches the corpus: check its labels, or pass --kg corpus"
            )

    @classmethod
    def export(cls, upstream: Upstream) -> Exported:
        for sample in upstream.shards().samples(upstream.corpus):
            confidences = [_confidence(m) for m in sample.mentions if m["sentence"] >= 0]
            entities = [
                {**entity, "confidence": confidence}
                for entity, confidence in zip(sample.text_entities(), confidences, strict=True)
            ]
            yield {"id": sample.article.id, "entities": entities}


class ImageLink(_Linking):
    """Finds the graph's entities among the names and words that were found in each image."""

    name = "image_link"
    reads = "ingest", "graph", *SOURCES
    unit = "images"

    @classmethod
    def has_input(cls, upstream: Upstream) -> bool:
        joins = upstream.plan.recipe.model.join
        return joins and super().has_input(upstream) and bool(upstream.detections().rows)

    def inputs(self, upstream: Upstream) -> Keyed:
        detections = upstream.detections()
        for image in ImageStage.images(upstream):
            key, text = detected_text(detections.leading(image.key))
            if text:
                lines = [list(line.span()) for line in re.finditer(".+", text)]
                yield key, {"title": "", "text": text, "sentences": lines}

    @classmethod
    def export(cls, upstream: Upstream) -> Exported:
        shards = upstream.shards()
        for key, name in ImageStage.named_images(upstream):
            mentions = shards.image_mentions(shards.detections.leading(key))
            entities = [
                {"id": m["id"], "label": m["label"], "confidence": _confidence(m)} for m in mentions
            ]
            yield {"image": name, "entities": entities}


@lru_cache(maxsize=1)  # Both stages use one, and a large graph takes long to index.
def _linker(graph: Path, ner: str, encoder: Path | None) -> "Linker":
    from standfirst.pipeline.linking.linker import Linker

    return Linker(
        EmbeddedGraph(read_shard(graph)), ner, SentenceEncoder(encoder) if encoder else None
    )


def _has_descriptions(graph: EmbeddedGraph) -> bool:
    return bool(pc.any(pc.not_equal(graph.row["descriptions"].flatten(), "")).as_py())


def _confidence(mention: dict[str, Any]) -> float:
    return round(float(mention["confidence"]), 3)


def _pipeline_identity(name: str) -> str:
    if Path(name).is_dir():
        return digest([digest_file(p) for p in sorted(Path(name).rglob("*")) if p.is_file()])
    return " ".join([name, *(package.version for package in metadata.distributions(name=name))])
