"""Fitting the picker to editors' choices: a softmax over each article's images.

The weights have a Gaussian prior around an earlier picker's, so few labels move them only a little.
Several such priors are tried, and the labels that are fitted to decide among them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, product

import numpy as np
from numpy.typing import NDArray

from standfirst.data.samples import LabelledSample, Sample
from standfirst.data.store.keys import bucket
from standfirst.model.interfaces import Pick, Picker
from standfirst.model.picker.signals import SPREADS, signals_of
from standfirst.model.picker.weights import LinearPicker

_Array = NDArray[np.float64]

_LOOK_AXES = 96
_LOOK_SPREADS = 1.0, 2.0, 4.0  # of the prior, along a usual direction among the embeddings
_TEXT_SIGNALS = "title", "lead", "clear_match", "caption"
_TEXT_SHARES = 1.0, 0.25  # of those signals' spreads: many editors hardly go by the text
_FOLDS = 10
_MOST_STEPS = 30


@dataclass(frozen=True)
class Spreads:
    """A prior's standard deviations: how far a fit may be expected to move each weight."""

    signals: Mapping[str, float]
    look: float
    favours_main_axes: bool = True  # the directions in which an article's images differ most

    def of_features(self, axis_variances: _Array) -> _Array:
        """Return the spread of each signal, and then of each axis among the embeddings."""
        look = np.full(len(axis_variances), self.look, float)
        if self.favours_main_axes:  # The scores vary as much as before, but along fewer axes.
            look *= np.sqrt(axis_variances * axis_variances.sum() / (axis_variances**2).sum())
        return np.concatenate([[self.signals.get(name, 0) for name in SPREADS], look])


_USUAL_PRIORS = [
    Spreads(SPREADS | {name: share * SPREADS[name] for name in _TEXT_SIGNALS}, look)
    for share, look in product(_TEXT_SHARES, _LOOK_SPREADS)
]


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

    def is_picked_by(self, picker: Picker) -> bool:
        return self.gold[picker(self.sample, self.scorer).order[0]]


@dataclass(frozen=True)
class _Images:
    """The images of many articles, one article after another."""

    features: _Array  # [images, signals and look axes]
    prior_scores: _Array
    gold: NDArray[np.bool_]
    article: NDArray[np.int64]

    def of_articles(self, kept: NDArray[np.bool_]) -> "_Images":
        rows = kept[self.article]
        article = np.unique(self.article[rows], return_inverse=True)[1]
        return _Images(self.features[rows], self.prior_scores[rows], self.gold[rows], article)

    def solve(self, spreads: _Array) -> tuple[_Array, float]:
        """Find the likeliest change to the prior's weights by Newton's method.

        Also return the log evidence for this prior, by Laplace's approximation.
        """
        features = self.features * spreads
        starts = np.flatnonzero(np.diff(self.article, prepend=-1))

        def shares(scores: _Array) -> tuple[_Array, float]:
            totals = np.logaddexp.reduceat(scores, starts)
            return np.exp(scores - totals[self.article]), float(totals.sum())

        def loss_at(change: _Array) -> tuple[float, _Array, _Array]:
            scores = self.prior_scores + features @ change
            of_all, every = shares(scores)
            of_gold, gold = shares(np.where(self.gold, scores, -1e9))
            return every - gold + float(change @ change) / 2, of_all, of_gold

        change = np.zeros(len(spreads))
        loss, of_all, of_gold = loss_at(change)
        for _ in range(_MOST_STEPS):
            weighted = features * of_all[:, None]
            means = np.add.reduceat(weighted, starts)
            hessian = weighted.T @ features - means.T @ means + np.eye(len(spreads))
            gradient = features.T @ (of_all - of_gold) + change
            step = np.linalg.solve(hessian, gradient)
            if step @ gradient < 1e-4:
                break
            after = loss_at(change - step)
            while after[0] > loss:
                step /= 2
                after = loss_at(change - step)
            change -= step
            loss, of_all, of_gold = after
        return spreads * change, -loss - float(np.linalg.slogdet(hessian)[1]) / 2


class Fitter:
    """Fits pickers to these choices, or to some of them, around the `prior` picker."""

    def __init__(
        self,
        choices: Sequence[EditorsChoice],
        prior: LinearPicker,
        spreads: Sequence[Spreads] = _USUAL_PRIORS,
        look_axes: int = _LOOK_AXES,
    ) -> None:
        self.choices, self.prior = choices, prior
        looks = [_centred(np.array(choice.sample.embeddings, float)) for choice in choices]
        stacked = np.concatenate(looks)
        variances, axes = np.linalg.eigh(stacked.T @ stacked)
        self._axes = axes[:, ::-1][:, :look_axes]
        variances = np.maximum(variances[::-1][:look_axes], 1e-12)
        self._spreads = [each.of_features(variances) for each in spreads]
        signals = np.concatenate([_centred(_signal_table(choice)) for choice in choices])
        self._weights = np.array([prior.weights.get(name, 0) for name in SPREADS])
        self._look = np.array(prior.look) if prior.look else np.zeros(stacked.shape[1])
        self._images = _Images(
            np.hstack([signals, stacked @ self._axes]),
            signals @ self._weights + stacked @ self._look,
            np.concatenate([choice.gold for choice in choices]),
            np.repeat(np.arange(len(choices)), list(map(len, looks))),
        )

    def fit(self, kept: NDArray[np.bool_] | None = None) -> LinearPicker:
        """Fit under each prior, and weigh the fits by their evidence."""
        kept = np.ones(len(self.choices), bool) if kept is None else kept
        if not kept.any():
            return self.prior
        images = self._images.of_articles(kept)
        changes, evidence = zip(*map(images.solve, self._spreads), strict=True)
        change = np.average(changes, 0, np.exp(np.array(evidence) - max(evidence)))
        weights = self._weights + change[: len(SPREADS)]
        look = self._look + self._axes @ change[len(SPREADS) :]
        texts = [choice.sample.article.text_key for choice in compress(self.choices, kept)]
        named = dict(zip(SPREADS, weights.tolist(), strict=True))
        return LinearPicker(named, look.tolist(), self.prior.teacher, len(texts), texts)

    def held_out(self, deal: int = 0) -> dict[str, LinearPicker]:
        """Give each text's key a picker that was fitted without the fold that the text is in."""
        keys = [choice.sample.article.text_key for choice in self.choices]
        folds = np.array([bucket(f"{deal} {key}", _FOLDS) for key in keys])
        pickers = {fold: self.fit(folds != fold) for fold in set(folds.tolist())}
        return {key: pickers[fold] for key, fold in zip(keys, folds.tolist(), strict=True)}


@dataclass(frozen=True)
class HeldOutPicker:
    """Picks for each labelled article with a picker that never saw its label."""

    general: LinearPicker
    by_text: dict[str, LinearPicker]
    unscored: frozenset[str] = frozenset()  # texts whose label EGMS's scorer has seen

    def __call__(self, sample: Sample, scorer: list[float]) -> Pick:
        text = sample.article.text_key
        picker = self.by_text.get(text, self.general)
        return picker(sample, [] if text in self.unscored else scorer)


def cross_validated(choices: Sequence[EditorsChoice], prior: LinearPicker) -> dict[str, _Array]:
    """Tell whether each article's pick is gold, times 100.

    It is picked by a fit without it, by the prior, by each signal alone, and by chance.
    """
    pickers = {"fixed": prior}
    varies = np.any([np.ptp(_signal_table(choice), axis=0) for choice in choices], axis=0)
    for name in np.array(list(SPREADS))[varies].tolist():
        pickers[name] = LinearPicker({name: -1 if name == "upright" else 1})
    if not all(choice.scorer for choice in choices):
        pickers.pop("scorer", None)
    # With few articles the deal into folds matters, so the mean of several is taken.
    fitter, deals = Fitter(choices, prior), range(min(5, 1 + 400 // len(choices)))
    fitted = [hits(HeldOutPicker(prior, fitter.held_out(deal)), choices) for deal in deals]
    chance = 100 * np.array([np.mean(choice.gold) for choice in choices])
    others = {name: hits(picker, choices) for name, picker in pickers.items()}
    return {"fitted": np.mean(fitted, 0), **others, "chance": chance}


def hits(picker: Picker, choices: Sequence[EditorsChoice]) -> _Array:
    return np.array([100.0 * choice.is_picked_by(picker) for choice in choices])


def _signal_table(choice: EditorsChoice) -> _Array:
    signals, absent = signals_of(choice.sample, choice.scorer), np.zeros(len(choice.gold))
    return np.column_stack([signals.get(name, absent) for name in SPREADS])


def _centred(values: _Array) -> _Array:
    """Subtract an article's mean, since only the differences between its images count."""
    centred: _Array = values - values.mean(0)
    return centred
