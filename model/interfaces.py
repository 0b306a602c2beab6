"""What the application asks of a model. At inference a model gets samples, which hold no label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from standfirst.data.samples import ImageSample, Sample

Model = TypeVar("Model", covariant=True)
Signals = dict[str, NDArray[np.float64]]  # a value for each image that the models saw


@dataclass(frozen=True)
class GeneratedSummary:
    summary: str  # empty where none can be written
    scores: list[float]  # EGMS's Eq. 10, for each image that it saw; none if it learned none
    notes: list[str] = field(default_factory=list)  # sentences for the user


@dataclass(frozen=True)
class Pick:
    order: list[int]  # places in the sample's images, the best first
    terms: Signals  # each signal times its weight; their sum is the score
    decided_by: str | None  # the signal that most sets the best above the next


class Summarizer(Protocol):
    def __call__(self, samples: Sequence[Sample]) -> Iterator[dict[int, GeneratedSummary]]:
        """Yield the results by their sample's index, a batch at a time."""


class Captioner(Protocol):
    def prepare(self, sample: ImageSample) -> Any:
        """Ready one image, or raise `BadInput` to fail it alone. Threads may call it at once."""

    def __call__(self, prepared: Sequence[Any]) -> list[str]:
        """Write a caption for each prepared image."""


class Picker(Protocol):
    def __call__(self, sample: Sample, scorer: list[float]) -> Pick:
        """Rank the sample's images, given the summarizer's scores for them, if any."""


class ModelSpec(Protocol[Model]):
    """A model that is chosen but not loaded. It can be pickled, and only `load` imports torch."""

    @property
    def stages(self) -> Sequence[str]:
        """The stages whose rows the model reads."""

    def settings(self) -> dict[str, Any]:
        """Return all that changes the model's output: the weights' identity, and settings."""

    def load(self) -> Model: ...
