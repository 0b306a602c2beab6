"""`teacher`: a row an article, with each image's similarity to its summary, title and lead.

Eq. 11, as logits: the cosine times the model's own scale. At a temperature of 10, bare cosines
give a distribution so flat that nothing can be learned from it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from standfirst.data.corpus import Corpus
from standfirst.data.records import TEACHER, Article, teacher_key
from standfirst.data.store.rows import Rows
from standfirst.pipeline.stage import Stage, batched

if TYPE_CHECKING:
    from standfirst.pipeline.vision.towers import TextTower

_Input = tuple[dict[str, list[str]], list[NDArray[np.float16]]]  # texts, and images' embeddings
_LEAD_SENTENCES = 2
_SUMMARY_SENTENCES = 16
_LONGEST_TEXT = 1000  # characters; far more than the 64 or 77 tokens that the tower reads
_TEXTS_AT_ONCE = 24


@dataclass
class Teacher(Stage):
    model: Path
    identity: str
    precision: str

    name = "teacher"
    version = 1
    batch_size = 32
    chunk_size = 32
    uses_model = True
    typical_row = (0.2, 150)

    def settings(self) -> dict[str, Any]:
        return {"teacher.model": self.identity, "vision.precision": self.precision}

    @cached_property
    def _tower(self) -> "TextTower":
        from standfirst.pipeline.vision.towers import TextTower

        return TextTower(self.model, self.precision)

    def load(self) -> None:
        _ = self._tower

    def compute(self, prepared: list[_Input]) -> pa.RecordBatch:
        queries = [query for query, _ in prepared]
        texts = dict.fromkeys(
            text for query in queries for group in query.values() for text in group
        )
        embedded = {
            text: embedding
            for some in batched(iter(texts), _TEXTS_AT_ONCE)
            for text, embedding in zip(some, self._tower(some).numpy(), strict=True)
        }
        rows: list[dict[str, Any]] = []
        for query, (_, embeddings) in zip(queries, prepared, strict=True):
            images = self._tower.logit_scale * np.array(embeddings, np.float32)
            rows.append(
                {
                    name: np.mean([images @ embedded[text] for text in group], 0) if group else []
                    for name, group in query.items()
                }
            )
        return pa.RecordBatch.from_pylist(rows, TEACHER)


def _queries(article: Article, summary: str) -> dict[str, list[str]]:
    """A summary is longer than the tower reads, so it is scored a sentence at a time."""
    lead = " ".join(" ".join(article.sentence_texts()[:_LEAD_SENTENCES]).split())
    queries = {
        "summary": summary.splitlines()[:_SUMMARY_SENTENCES],
        "title": [article.title or lead],
        "lead": [lead or article.title],
    }
    return {name: [t[:_LONGEST_TEXT] for t in texts if t] for name, texts in queries.items()}


def teacher_inputs(
    corpus: Corpus, vision: Rows, failed: set[str], cap: int
) -> Iterator[tuple[str, _Input]]:
    for article, labels in corpus.labelled():
        if not failed.issuperset(article.image_keys[:cap]):
            encoded = article.encoded_images(vision, cap)
            embeddings = vision.tensors([article.image_keys[i] for i in encoded], "embedding")
            yield (
                teacher_key(article, labels, encoded),
                (_queries(article, labels.summary), embeddings),
            )
