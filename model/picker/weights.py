"""Choosing an article's image. No reference summary and no gold label is read here."""

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from standfirst.data.errors import StandfirstError, one_line
from standfirst.data.samples import Sample
from standfirst.data.settings.picking import PickSettings
from standfirst.data.store.atomic import write_json
from standfirst.data.store.formats import require_format
from standfirst.model.interfaces import Pick, Signals

SIGNALS = ("scorer", "title", "lead", "position", "seen")
FORMAT, PICKER = 1, "picker.json"


def signals_of(sample: Sample, scorer: list[float]) -> Signals:
    """Those that exist: an untuned model has no scorer, and a bare image no title."""
    values = {
        "scorer": scorer,
        "title": sample.teacher.get("title", []),
        "lead": sample.teacher.get("lead", []),
        "position": [
            -math.log1p(index) for index in sample.images
        ],  # Editors put the best one early.
        "seen": [relevance.in_story for relevance in sample.relevances],
    }
    return {name: np.array(signal, float) for name, signal in values.items() if len(signal)}


def best_image(sample: Sample, scores: NDArray[np.float64] | None) -> int | None:
    """An index into the article's images."""
    return None if scores is None or not len(scores) else sample.images[int(np.argmax(scores))]


@dataclass(frozen=True)
class LinearPicker:
    weights: dict[str, float]
    look: list[float] = field(default_factory=list)  # what editors favour, in the teacher's space
    teacher: str = ""  # the identity of the one whose logits it was fitted to
    articles: int = 0  # that it was fitted to

    @classmethod
    def fixed(cls, settings: PickSettings) -> "LinearPicker":
        return cls({name: getattr(settings, name) for name in SIGNALS})

    @classmethod
    def load(cls, folder: Path) -> "LinearPicker | None":
        if not (path := folder / PICKER).exists():
            return None
        try:
            saved = json.loads(path.read_bytes())
            require_format(saved.pop("format"), FORMAT, path)
            return cls(**saved)
        except (ValueError, KeyError, TypeError) as error:
            raise StandfirstError(f"{path} is damaged: {one_line(error)}") from None

    def save(self, folder: Path) -> None:
        write_json(folder / PICKER, {"format": FORMAT, **asdict(self)})

    def __call__(self, sample: Sample, scorer: list[float]) -> Pick:
        if not sample.images:
            return Pick([], {}, None)
        signals = signals_of(sample, scorer)
        terms = {
            name: w * signals[name] for name, w in self.weights.items() if w and name in signals
        }
        if not terms:  # as in the paper's recipe before any training
            fallback = "title" if "title" in signals else "position"
            terms = {fallback: signals[fallback]}
        if self.look:
            terms["look"] = np.array(sample.embeddings, float) @ self.look
        order = np.argsort(-np.sum(list(terms.values()), 0), kind="stable").tolist()
        if len(order) == 1:
            return Pick(order, terms, "only_image")
        return Pick(order, terms, max(terms, key=lambda n: terms[n][order[0]] - terms[n][order[1]]))


def distinct_top(sample: Sample, order: list[int], settings: PickSettings) -> list[int]:
    """The first `top` of these, less any that nearly repeats one before it."""
    if settings.top == 1 or not order:
        return order[:1]
    embeddings, kept = np.array(sample.embeddings, np.float32), list[int]()
    for place in order:
        is_new = (embeddings[kept] @ embeddings[place] < settings.duplicate).all()
        if is_new and len(kept) < settings.top:
            kept.append(place)
    return kept
