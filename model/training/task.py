"""What the trainer needs of a model and its data."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from torch import Tensor, nn

from standfirst.model.training.order import Indices, Phase, Step


class Task(Protocol):
    loss_names: Sequence[str]
    validation_size: int

    @property
    def model(self) -> nn.Module: ...

    def steps(self) -> list[Step]: ...

    def trains(self, parameter: str, phase: Phase) -> bool: ...

    def is_pretrained(self, parameter: str) -> bool: ...

    def examples(self, split: str, indices: Indices) -> Sequence[Any]:
        """Read these examples. Each has a `size`, counted against `train.max_tokens`."""

    def counts(self, examples: Sequence[Any]) -> list[int]:
        """Count, for each loss, the things (tokens, articles) that it is a mean over."""

    def losses(self, examples: Sequence[Any], phase: Phase) -> Tensor:
        """Return each loss, weighted, as a sum over those things."""

    def save(self, folder: Path, phase: Phase) -> None:
        """Write a checkpoint for inference."""
