"""`teacher`: a row an article, with each image's similarity to its summary, title and lead.

Eq. 11, as logits: the cosine times the model's own scale. At a temperature of 10, bare cosines
give a distribution so flat that nothing can be learned from it.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from standfirst.data.batches import batched
from standfirst.data.records import TEACHER, Article, Labels, teacher_key
from standfirst.pipeline.executors.threads import Threaded, Threading
from standfirst.pipeline.stage import Exported, Keyed, Stage, row_values
from standfirst.pipeline.stages.vision import Vision
from standfirst.pipeline.upstream import Upstream
from standfirst.pipeline.vision.compiled_siglip import CompiledTextTower, is_compiled

if TYPE_CHECKING:
    from standfirst.pipeline.vision.towers import TextTower

_Input = tuple[dict[str, list[str]], list[NDArray[np.float16]]]  # texts, and images' embeddings
_LEAD_SENTENCES = 2
_SUMMARY_SENTENCES = 16
_LONGEST_TEXT = 1000  # characters; far more than the 64 or 77 tokens that the tower reads
_TEXTS_AT_ONCE = 24
_ARTICLES_A_THREAD = 4


@dataclass
class Teacher(Stage, Threaded):
    model: Path
    identity: str
    precision: str

    name = "teacher"
    version = 1
    group = "features"
    reads = ("vision",)
    batch_size = 32
    chunk_size = 32
    uses_model = True
    typical_row = (0.2, 150)

    @classmethod
    def has_input(cls, upstream: Upstream) -> bool:
        return "vision" in upstream.stores

    @classmethod
    def create(cls, upstream: Upstream) -> Self:
        vision = Vision.create(upstream)
        identity = upstream.stores["vision"].settings["teacher.model"]
        return cls(vision.teacher, identity, vision.precision)

    def inputs(self, upstream: Upstream) -> Keyed:
        vision, cap = upstream.rows("vision"), upstream.plan.max_images
        failed = set(upstream.statuses["vision"].failures)
        for article, labels in upstream.part.labelled():
            if failed.issuperset(article.image_keys[:cap]):
                continue
            encoded = article.encoded_images(vision, cap)
            embeddings = vision.tensors([article.image_keys[i] for i in encoded], "embedding")
            queries = _queries(article, labels.summary)
            yield teacher_key(article, labels, encoded), (queries, embeddings)

    @classmethod
    def keys_for(
        cls, upstream: Upstream, article: Article, labels: Labels, images: list[int]
    ) -> str:
        return teacher_key(article, labels, images)

    @classmethod
    def export(cls, upstream: Upstream) -> Exported:
        vision, rows = upstream.rows("vision"), upstream.rows(cls.name)
        for article, labels in upstream.corpus.labelled():
            encoded = article.encoded_images(vision, upstream.plan.max_images)
            logits = row_values(rows, teacher_key(article, labels, encoded))
            yield {"id": article.id, "images": [article.images[i] for i in encoded], **logits}

    def settings(self) -> dict[str, Any]:
        return {"teacher.model": self.identity, "vision.precision": self.precision}

    def threading(self) -> Threading | None:
        return Threading(_ARTICLES_A_THREAD) if is_compiled(self.model, self.precision) else None

    @cached_property
    def _tower(self) -> "TextTower | CompiledTextTower":
        if is_compiled(self.model, self.precision):
            return CompiledTextTower(self.model)
        from standfirst.pipeline.vision.towers import TextTower

        return TextTower(self.model, self.precision)

    def load(self) -> None:
        _ = self._tower

    def compute(self, prepared: list[_Input]) -> pa.RecordBatch:
        queries = [query for query, _ in prepared]
        texts = dict.fromkeys(
            text for query in queries for group in query.values() for text in group
        )
        embedded: dict[str, NDArray[np.float32]] = {}
        for some in batched(texts, _TEXTS_AT_ONCE):
            embedded |= zip(some, np.asarray(self._tower(some)), strict=True)
        rows: list[dict[str, Any]] = []
        for query, (_, embeddings) in zip(queries, prepared, strict=True):
            images = self._tower.logit_scale * np.array(embeddings, np.float32)
            row: dict[str, Any] = {}
            for name, group in query.items():
                logits = [images @ embedded[text] for text in group]
                row[name] = np.mean(logits, 0) if logits else []
            rows.append(row)
        return pa.RecordBatch.from_pylist(rows, TEACHER)


def _queries(article: Article, summary: str) -> dict[str, list[str]]:
    """List the texts to score. A summary goes by sentence, being longer than the tower reads."""
    lead = " ".join(" ".join(article.sentence_texts()[:_LEAD_SENTENCES]).split())
    queries = {
        "summary": summary.splitlines()[:_SUMMARY_SENTENCES],
        "title": [article.title or lead],
        "lead": [lead or article.title],
    }
    return {name: [t[:_LONGEST_TEXT] for t in texts if t] for name, texts in queries.items()}
