"""The fitted scorer: a softmax over a mention's candidates and "none of them"."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from standfirst.pipeline.linking import WEIGHTS
from standfirst.pipeline.linking.candidates import Candidates


class Scorer:
    """A linear model with a set of weights for each group of candidates, such as people.

    A group is itself a feature, of 0 or 1, so a logit is the sum of w[g][f] · x[g] · x[f].
    """

    def __init__(self, groups: list[str], weights: dict[str, list[float]]) -> None:
        self.groups, self.names = groups, list(weights)
        self.weights = np.array(list(weights.values()))  # [features, groups]

    def probabilities(self, candidates: Candidates) -> NDArray[np.float64]:
        features = np.array([candidates.features[name] for name in self.names], float)
        groups = np.array([candidates.features[name] for name in self.groups], float)
        odds = np.exp((groups * (self.weights.T @ features)).sum(axis=0))
        probabilities: NDArray[np.float64] = odds / (1 + candidates.over_mention(np.add, odds))
        return probabilities


def read_weights() -> dict[str, Any]:
    """Return the shipped `groups`, and the weights of each scorer by its name."""
    weights: dict[str, Any] = json.loads(WEIGHTS.read_bytes())
    return weights
