"""Image precision, and the statistics that go with any score."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Scores = dict[str, float]  # one article's, each from 0 to 1
_RESAMPLES = 2000


def image_precision(picks: Sequence[str], gold: Sequence[str]) -> Scores:
    """Compute Eq. 17 against all gold images and against the first three, if there are any."""
    if not gold:
        return {}
    references = {"ip": gold, "ip_first3": gold[:3]}
    return {
        name: sum(pick in images for pick in picks) / max(len(picks), 1)
        for name, images in references.items()
    }


def column(rows: Sequence[Scores], name: str) -> NDArray[np.float64]:
    """Collect a score times 100, for the articles that have it."""
    return 100 * np.array([row[name] for row in rows if name in row], np.float64)


def mean(values: NDArray[np.float64]) -> float | None:
    return round(float(values.mean()), 2) if len(values) else None


def interval(values: NDArray[np.float64]) -> list[float] | None:
    """Return the 95% percentile bootstrap interval of the mean, over articles."""
    from scipy import stats

    if len(values) < 2:
        return [round(float(values[0]), 2)] * 2 if len(values) else None
    found = stats.bootstrap([values], np.mean, method="percentile", **_resampling())
    return [round(float(bound), 2) for bound in found.confidence_interval]


def paired_test(first: NDArray[np.float64], second: NDArray[np.float64]) -> dict[str, Any]:
    """Return the mean of `first - second`, its interval, and a permutation test's p-value."""
    from scipy import stats

    gaps, p_value = first - second, 1.0
    if len(gaps) > 1:
        test = stats.permutation_test([gaps], np.mean, permutation_type="samples", **_resampling())
        p_value = round(float(test.pvalue), 4)
    return {
        "difference": mean(gaps),
        "interval": interval(gaps),
        "p": p_value,
        "articles": len(gaps),
    }


def _resampling() -> dict[str, Any]:
    """Give SciPy a fixed seed, and batches that keep its memory level."""
    return {"n_resamples": _RESAMPLES, "batch": 100, "rng": np.random.default_rng(0)}
