"""The picker: a weighted sum of signals. No reference summary and no gold label is read here."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from standfirst.data.errors import StandfirstError, one_line
from standfirst.data.samples import Sample
from standfirst.data.settings.picking import PickSettings
from standfirst.data.store.atomic import write_text
from standfirst.data.store.formats import require_format
from standfirst.model.interfaces import Pick
from standfirst.model.picker.signals import signals_of

FORMAT = 2  # Format 1 has fewer signals, and no `texts`.
PICKER = "picker.json"
SHIPPED = Path(__file__).parent  # benchmarks/picks.py fits the picker that lies here.


@dataclass(frozen=True)
class LinearPicker:
    weights: dict[str, float]
    look: list[float] = field(default_factory=list)  # what editors favour, in the teacher's space
    teacher: str = ""  # the identity of the one whose logits it was fitted to
    articles: int = 0  # of the user's, that it was fitted to
    texts: list[str] = field(default_factory=list)  # their keys

    @classmethod
    def unfitted(cls, settings: PickSettings, teacher: str = "") -> "LinearPicker":
        """Return the recipe's own weights, or else those that were fitted to other sites."""
        if weights := settings.set_weights():
            return cls(weights)
        shipped = cls.load(SHIPPED)
        assert shipped is not None
        return shipped if shipped.teacher == teacher else replace(shipped, look=[], teacher=teacher)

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
        write_text(folder / PICKER, json.dumps({"format": FORMAT, **asdict(self)}) + "\n")

    def __call__(self, sample: Sample, scorer: list[float]) -> Pick:
        if not sample.images:
            return Pick([], {}, None)
        signals = signals_of(sample, scorer)
        weighed = (name for name, weight in self.weights.items() if weight and name in signals)
        terms = {name: self.weights[name] * signals[name] for name in weighed}
        if not terms:  # as in the paper's recipe before any training
            fallback = "title" if "title" in signals else "position"
            terms = {fallback: signals[fallback]}
        if self.look:
            terms["look"] = np.array(sample.embeddings, float) @ self.look
        order = np.argsort(-np.sum(list(terms.values()), 0), kind="stable").tolist()
        if len(order) == 1:
            return Pick(order, terms, "only_image")
        best, next_best = order[:2]
        return Pick(order, terms, max(terms, key=lambda n: terms[n][best] - terms[n][next_best]))


def distinct_top(sample: Sample, order: list[int], settings: PickSettings) -> list[int]:
    """Take the first `top` of these, less any that nearly repeats one before it."""
    if settings.top == 1 or not order:
        return order[:1]
    embeddings, kept = np.array(sample.embeddings, np.float32), list[int]()
    for place in order:
        is_new = (embeddings[kept] @ embeddings[place] < settings.duplicate).all()
        if is_new and len(kept) < settings.top:
            kept.append(place)
    return kept
