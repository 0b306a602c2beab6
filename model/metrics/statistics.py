"""Image precision, and the statistics that go with any score."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Scores = dict[str, float]  # one article's, each from 0 to 1
_RESAMPLES = 2000


def image_precision(picks: Sequence[str], gold: Sequence[str]) -> Scores:
    """Eq. 17, against all gold images and against the first three; nothing without a label."""
    if not gold:
        return {}
    references = {"ip": gold, "ip_first3": gold[:3]}
    return {n: sum(pick in r for pick in picks) / max(len(picks), 1) for n, r in references.items()}


def column(rows: Sequence[Scores], name: str) -> NDArray[np.float64]:
    """A score times 100, for the articles that have it."""
    return 100 * np.array([row[name] for row in rows if name in row], np.float64)


def mean(values: NDArray[np.float64]) -> float | None:
    return round(float(values.mean()), 2) if len(values) else None


def interval(values: NDArray[np.float64]) -> list[float] | None:
    """The 95% percentile bootstrap interval of the mean, over articles."""
    if not len(values):
        return None
    means = [values[rng.integers(len(values), size=len(values))].mean() for rng in _draws()]
    return [round(float(bound), 2) for bound in np.percentile(means, [2.5, 97.5])]


def paired_test(first: NDArray[np.float64], second: NDArray[np.float64]) -> dict[str, Any]:
    """The mean of `first - second`, its interval, and a two-sided permutation test's p-value."""
    gaps = first - second
    flipped = np.array([gaps @ rng.choice([-1, 1], len(gaps)) for rng in _draws()])
    as_large = int((np.abs(flipped) >= abs(gaps.sum()) - 1e-9).sum())
    p_value = round((as_large + 1) / (_RESAMPLES + 1), 4)
    return {
        "difference": mean(gaps),
        "interval": interval(gaps),
        "p": p_value,
        "articles": len(gaps),
    }


def _draws() -> Iterator[np.random.Generator]:
    return iter([np.random.default_rng(0)] * _RESAMPLES)
