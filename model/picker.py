"""Choosing an article's image. No reference summary and no gold label is read here."""

import math

import numpy as np
from numpy.typing import NDArray

from standfirst.data.recipe import PickSettings
from standfirst.data.shards import Sample

Signals = dict[str, NDArray[np.float64]]  # a value for each image that the models saw


def signals_of(sample: Sample, scorer: list[float]) -> Signals:
    """Those that exist: an untuned model has no scorer, and a bare image no title."""
    values = {
        "scorer": scorer,
        "title": sample.teacher.get("title", []),
        "lead": sample.teacher.get("lead", []),
        "position": [
            -math.log1p(at) for at in sample.images
        ],  # Editors put the best picture early.
    }
    return {name: np.array(signal) for name, signal in values.items() if len(signal)}


def combined(signals: Signals, weights: PickSettings) -> NDArray[np.float64]:
    """The weighted sum; if no weighted signal exists, the teacher's view of the title."""
    terms = [weight * signals[name] for name, weight in weights if weight and name in signals]
    return np.sum(terms, 0) if terms else signals.get("title", signals.get("position", np.zeros(0)))


def best_image(sample: Sample, scores: NDArray[np.float64] | None) -> int | None:
    """An index into the article's images."""
    return None if scores is None or not len(scores) else sample.images[int(np.argmax(scores))]
