"""Fitting the picker to editors' choices: a softmax over each article's images.

The weights' prior is centred on the fixed ones, so that a few labels move them only a little.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from standfirst.data.samples import LabelledSample, Sample
from standfirst.model.picker.weights import SIGNALS, LinearPicker, signals_of

_Array = NDArray[np.float64]
_LOOK_AXES = 32
_LOOK_SPREADS = 0, 0.1, 0.3  # of the prior on each axis; 0 leaves the look out
_FOLDS = 10


@dataclass(frozen=True)
class EditorsChoice:
    """An article whose editor picked among its images."""

    sample: Sample
    scorer: list[float]  # EGMS's scores, or none
    gold: list[bool]  # for each of the sample's images

    @classmethod
    def of(cls, labelled: LabelledSample) -> "EditorsChoice | None":
        """Return None unless the editor preferred some of the encoded images to others."""
        sample = labelled.sample
        names = (sample.article.images[index] for index in sample.images)
        gold = [name in labelled.gold_images for name in names]
        return cls(sample, [], gold) if len(set(gold)) == 2 else None


@dataclass(frozen=True)
class _Choices:
    """[articles, images, ...], padded with zeros."""

    features: _Array
    gold: NDArray[np.bool_]
    present: NDArray[np.bool_]

    def __getitem__(self, rows: NDArray[np.bool_]) -> "_Choices":
        return _Choices(self.features[rows], self.gold[rows], self.present[rows])

    def loss(self, weights: _Array) -> tuple[float, _Array]:
        """Minus the log of the chance of drawing a gold image, and its gradient."""
        scores = self.features @ weights
        every, gold = (np.where(mask, scores, -np.inf) for mask in (self.present, self.gold))
        totals = [np.logaddexp.reduce(own, 1, keepdims=True) for own in (every, gold)]
        surplus = np.exp(every - totals[0]) - np.exp(gold - totals[1])
        gradient: _Array = np.einsum("ai,aif->f", surplus, self.features)
        return float((totals[0] - totals[1]).sum()), gradient

    def solve(self, centre: _Array, spread: _Array) -> _Array:
        from scipy.optimize import minimize

        def objective(z: _Array) -> tuple[float, _Array]:
            loss, gradient = self.loss(centre + spread * z)
            return loss + float(z @ z) / 2, spread * gradient + z

        best = minimize(objective, np.zeros_like(centre), jac=True, method="L-BFGS-B")
        return np.asarray(centre + spread * best.x)


def fit(labelled: Sequence[EditorsChoice], fixed: LinearPicker, teacher: str) -> LinearPicker:
    looks = [np.array(choice.sample.embeddings, float) for choice in labelled]
    centred = np.concatenate([look - look.mean(0) for look in looks])
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :_LOOK_AXES]
    choices = _choices(labelled, [look @ axes for look in looks])
    sizes = np.sqrt((choices.features[choices.present] ** 2).mean(0))
    n = len(SIGNALS)
    sizes[n:] = np.sqrt(np.mean(sizes[n:] ** 2))  # One scale, or faint axes would count as much.
    units = np.where(sizes > 1e-6, 1 / sizes.clip(1e-6), 0)
    centre = np.concatenate([[fixed.weights[name] for name in SIGNALS], np.zeros(axes.shape[1])])
    # A weight may move by twice its size, or a logit for each usual difference of its signal.
    own = np.minimum(units[:n], 2 * abs(centre[:n]))
    spreads = [np.concatenate([own, look * units[n:]]) for look in _LOOK_SPREADS]

    def held_out_loss(spread: _Array) -> float:
        folds = _folds(len(labelled), 5)
        return sum(choices[held].loss(choices[~held].solve(centre, spread))[0] for held in folds)

    # Choosing one prior is noisy with few labels, so each counts by its held-out likelihood.
    losses = np.array(list(map(held_out_loss, spreads)))
    fits = [choices.solve(centre, spread) for spread in spreads]
    weights = np.average(fits, 0, np.exp(losses.min() - losses))
    look = (axes @ weights[n:]).tolist()
    return LinearPicker(
        dict(zip(SIGNALS, weights[:n].tolist(), strict=True)), look, teacher, len(labelled)
    )


def cross_validated(labelled: Sequence[EditorsChoice], fixed: LinearPicker) -> dict[str, _Array]:
    """Whether each article's pick is gold, times 100: by a picker that was fitted without it, by
    the fixed weights, by each signal alone, and by chance."""
    pickers = {"fixed": fixed}
    for name in SIGNALS:
        if any(np.ptp(signals_of(c.sample, c.scorer).get(name, [0])) for c in labelled):
            pickers[name] = LinearPicker({name: 1})
    # With few articles the deal into folds matters, so the mean of several is taken.
    deals, fitted = min(5, 1 + 400 // len(labelled)), np.zeros(len(labelled))
    for seed in range(deals):
        order = np.random.default_rng(seed).permutation(len(labelled))
        for held in _folds(len(labelled), _FOLDS):
            picker = fit([labelled[index] for index in order[~held]], fixed, "")
            fitted[order[held]] += _hits(picker, [labelled[index] for index in order[held]]) / deals
    chance = 100 * np.array([np.mean(choice.gold) for choice in labelled])
    others = {name: _hits(picker, labelled) for name, picker in pickers.items()}
    return {"fitted": fitted, **others, "chance": chance}


def _hits(picker: LinearPicker, labelled: Sequence[EditorsChoice]) -> _Array:
    return np.array([100.0 * c.gold[picker(c.sample, c.scorer).order[0]] for c in labelled])


def _choices(labelled: Sequence[EditorsChoice], looks: list[_Array]) -> _Choices:
    shape = len(labelled), max(map(len, looks))
    features = np.zeros((*shape, len(SIGNALS) + looks[0].shape[1]))
    gold, present = np.zeros(shape, bool), np.zeros(shape, bool)
    for row, (choice, look) in enumerate(zip(labelled, looks, strict=True)):
        signals, n = signals_of(choice.sample, choice.scorer), len(look)
        own = np.column_stack([*(signals.get(name, np.zeros(n)) for name in SIGNALS), look])
        features[row, :n], gold[row, :n], present[row, :n] = own - own.mean(0), choice.gold, True
    return _Choices(features, gold, present)


def _folds(count: int, folds: int) -> Iterator[NDArray[np.bool_]]:
    return (np.arange(count) % folds == fold for fold in range(min(folds, count)))
