"""`link` and `image_link`: a row a text, with its mentions of the graph's entities."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from standfirst.data.corpus import Corpus
from standfirst.data.detections import Detections
from standfirst.data.graphs.graph import EmbeddedGraph
from standfirst.data.records import LINK
from standfirst.data.relevance import detected_text
from standfirst.data.store.keys import digest, digest_file
from standfirst.data.store.rows import Keys, Rows
from standfirst.data.store.shards import read_shard
from standfirst.pipeline.stage import Stage
from standfirst.pipeline.stages.vision import vision_inputs

if TYPE_CHECKING:
    from standfirst.pipeline.linking.linker import Linker

log = logging.getLogger(__name__)


@dataclass
class Link(Stage):
    graph: Path  # its shard
    ner: str

    name = "link"
    version = 1
    typical_row = (0.005, 2_000)

    def settings(self) -> dict[str, Any]:
        graph = EmbeddedGraph(read_shard(self.graph))
        return {"graph": graph.identity, "link.ner": self.ner and _pipeline_identity(self.ner)}

    @cached_property
    def _linker(self) -> "Linker":
        return _linker(self.graph, self.ner)

    def load(self) -> None:
        _ = self._linker

    def compute(self, prepared: list[dict[str, Any]]) -> pa.RecordBatch:
        entities = [self._linker.link(**article) for article in prepared]
        return pa.record_batch([entities], LINK)


class ImageLink(Link):
    """The same for the names and words that were found in an image."""

    name = "image_link"
    unit = "images"


@lru_cache(maxsize=1)  # Both stages use one, and a large graph takes long to index.
def _linker(graph: Path, ner: str) -> "Linker":
    from standfirst.pipeline.linking.linker import Linker

    return Linker(EmbeddedGraph(read_shard(graph)), ner)


def image_link_inputs(
    corpus: Corpus, cap: int, detections: Detections
) -> Iterator[tuple[str, Any]]:
    for image, _ in vision_inputs(corpus, cap):
        key, text = detected_text(detections.leading(image))
        if text:
            lines = [list(line.span()) for line in re.finditer(".+", text)]
            yield key, {"title": "", "text": text, "sentences": lines}


def link_inputs(corpus: Corpus) -> Iterator[tuple[str, dict[str, Any]]]:
    for row in corpus.read("text_key", "title", "text", "sentences"):
        yield row.pop("text_key"), row


def report_coverage(rows: Rows, wanted: Keys) -> None:
    lengths = [batch["entities"].value_lengths().to_numpy() for batch in rows.batches]
    counts = np.concatenate(lengths)[rows.locate(wanted)]
    covered = np.mean(counts > 0)
    log.info(f"link: {covered:.0%} of articles have an entity; {counts.mean():.1f} mentions each")
    if covered < 0.5:
        log.warning("the graph barely matches the corpus: check its labels, or pass --kg corpus")


def _pipeline_identity(name: str) -> str:
    if Path(name).is_dir():
        return digest([digest_file(p) for p in sorted(Path(name).rglob("*")) if p.is_file()])
    return " ".join([name, *(package.version for package in metadata.distributions(name=name))])
