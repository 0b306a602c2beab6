"""Which captioner a recipe and a checkpoint stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from standfirst.data.recipe import Recipe
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.interfaces import Captioner

_VERSION = 1  # Raise it when the same model and settings give another caption.


@dataclass(frozen=True)
class CaptionerSpec:
    """The checkpoint's M4C."""

    recipe: Recipe
    checkpoint: Checkpoint | None = None

    @property
    def stages(self) -> Sequence[str]:
        return ["ocr", "faces", "regions"]

    def settings(self) -> dict[str, Any]:
        assert self.checkpoint is not None
        return {"captioner": _VERSION, "checkpoint": self.checkpoint.info.id}

    def load(self) -> Captioner:
        from standfirst.model.m4c.captioner import M4CCaptioner

        assert self.checkpoint is not None
        return M4CCaptioner.load(self.checkpoint)
