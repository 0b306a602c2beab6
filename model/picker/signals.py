"""What speaks for each of an article's images. No label is read here."""

import re

import numpy as np
from numpy.typing import NDArray

from standfirst.data.samples import Sample
from standfirst.model.interfaces import Signals

# Each signal, with how far a fit may be expected to move its weight.
SPREADS = {
    "scorer": 0.2,
    "title": 0.2,
    "lead": 0.1,
    "clear_match": 0.2,
    "first": 1.0,
    "position": 0.5,
    "upright": 1.0,
    "caption": 1.0,
    "seen": 2.0,
}
_CLEAR_LOGITS = 4  # by which images of one real post seldom differ in their match to it
_UPRIGHT = 1.05  # height over width
_CONTENT_WORD = re.compile(r"\w{4,}")


def signals_of(sample: Sample, scorer: list[float]) -> Signals:
    """Measure the signals that exist: an untuned model has no scorer, and a bare image no title."""
    article = sample.article
    title, lead = sample.teacher.get("title", []), sample.teacher.get("lead", [])
    unscored = len(sample.images) - len(scorer)  # EGMS sees only the first few.
    captions = [article.captions[index] for index in sample.images]
    values = {
        "scorer": scorer + [min(scorer)] * unscored if scorer else [],
        "title": title,
        "lead": lead,
        "clear_match": _clear_match(np.add(title, lead) / 2) if len(title) > 1 else [],
        "first": [place == 0 for place in range(len(sample.images))],
        "position": -np.log1p(sample.images),
        "upright": [height > _UPRIGHT * width for width, height in sample.sizes],
        "caption": [_shared_words(caption, article.title) for caption in captions],
        "seen": [relevance.in_story for relevance in sample.relevances],
    }
    signals = {name: np.array(signal, float) for name, signal in values.items()}
    return {name: signal for name, signal in signals.items() if len(signal)}


def best_image(sample: Sample, scores: NDArray[np.float64] | None) -> int | None:
    """Return the best image's index among the article's images."""
    return None if scores is None or not len(scores) else sample.images[int(np.argmax(scores))]


def _clear_match(logits: NDArray[np.float64]) -> NDArray[np.float64]:
    """Measure how far the best image stands out, as when the others belong to other stories."""
    lead: NDArray[np.float64] = logits - np.sort(logits)[-2]
    return np.maximum(lead - _CLEAR_LOGITS, 0)


def _shared_words(caption: str, title: str) -> float:
    """Return a half for each word of the title that the caption has, up to two."""
    words = (set(_CONTENT_WORD.findall(text.casefold())) for text in (caption, title))
    return min(len(set.intersection(*words)), 2) / 2
