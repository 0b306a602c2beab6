"""The order of the data and the learning rate: both follow from the step's number alone."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:  # The trainer runs without pydantic.
    from standfirst.data.settings.training import TrainSettings


# "start" is only ever validated: the untouched model.
Phase = Literal["start", "matching", "tuning"]
Indices = NDArray[np.int64]
_ENOUGH_STEPS, _MOST_EPOCHS = 200, 3
_USUAL_BATCH, _SMALL_BATCH = 8, 4


@dataclass(frozen=True, slots=True)
class Step:
    phase: Phase
    indices: Indices  # the whole batch, over all processes
    rate: float  # the share of the full learning rate
    validates: bool  # after it


def plan_steps(
    subsets: list[Indices], phases: list[Phase], settings: "TrainSettings"
) -> list[Step]:
    """Plan modal matching on a share of the articles, and then each epoch's subsets in turn."""
    rng = np.random.default_rng(settings.seed)
    steps = []
    everything = np.concatenate(subsets)
    size, epochs = _batch_size_and_epochs(len(everything), settings)
    for phase in phases:
        if phase == "matching":
            shuffles = [rng.permutation(everything) for _ in range(math.ceil(settings.matching))]
            rounds = [np.concatenate(shuffles)[: math.ceil(settings.matching * len(everything))]]
        else:
            merged = merge_small(subsets, settings.min_subset)
            rounds = [rng.permutation(subset) for _ in range(epochs) for subset in merged]
        batches = [
            (indices[start : start + size], start + size >= len(indices))
            for indices in rounds
            for start in range(0, len(indices), size)
        ]
        for number, (batch, ends_round) in enumerate(batches):
            rate = _rate(number, len(batches), settings)
            steps.append(Step(phase, batch, rate, validates=ends_round and phase == "tuning"))
    return steps


def _batch_size_and_epochs(articles: int, settings: "TrainSettings") -> tuple[int, int]:
    """Resolve `auto`: one epoch of usual batches, unless that is too few steps to learn from."""
    size, epochs = settings.batch_size, settings.epochs
    if size == "auto":
        is_small = _MOST_EPOCHS * articles < _ENOUGH_STEPS * _USUAL_BATCH
        size = _SMALL_BATCH if is_small else _USUAL_BATCH
    if epochs == "auto":
        epochs = min(_MOST_EPOCHS, math.ceil(_ENOUGH_STEPS * size / articles))
    return size, epochs


def merge_small(subsets: list[Indices], smallest: int) -> list[Indices]:
    """Join small subsets, after which validating and saving would take longer than training."""
    merged = [subsets[0]]
    for subset in subsets[1:]:
        if len(merged[-1]) < smallest:
            merged[-1] = np.concatenate([merged[-1], subset])
        else:
            merged.append(subset)
    if len(merged) > 1 and len(merged[-1]) < smallest / 2:
        merged[-2:] = [np.concatenate(merged[-2:])]
    return merged


def _rate(number: int, steps: int, settings: "TrainSettings") -> float:
    warmup = min(settings.warmup_steps, steps // 10)
    if number < warmup:
        return (number + 1) / warmup
    return (steps - number) / (steps - warmup) if settings.decay else 1.0
