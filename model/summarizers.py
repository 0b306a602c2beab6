"""Which summarizer a recipe and a checkpoint stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from standfirst.data.recipe import Recipe
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.interfaces import Summarizer
from standfirst.runtime.weights import model_folder, model_identity

_VERSION = 2  # Raise it when the same model and settings give another summary.


@dataclass(frozen=True)
class SummarizerSpec:
    """The checkpoint's EGMS, or else the recipe's pretrained text model."""

    recipe: Recipe
    checkpoint: Checkpoint | None = None

    @property
    def stages(self) -> Sequence[str]:
        model = self.recipe.model
        if not self.checkpoint or not self.checkpoint.sees_images:
            return []
        return ["vision", "link", "image_link"] if model.join else ["vision", "link"]

    def settings(self) -> dict[str, Any]:
        decode = self.recipe.decode.model_dump(exclude={"batch_size"})
        settings = {"summarizer": _VERSION, "decode": decode}
        if self.checkpoint:
            return settings | {"checkpoint": self.checkpoint.info.id}
        text = model_identity(model_folder(self.recipe.model.text, "model.text"))
        return settings | {"model": self.recipe.model.model_dump() | {"text": text}}

    def load(self) -> Summarizer:
        from standfirst.model.egms.summarizer import EGMSSummarizer

        return EGMSSummarizer(self.recipe, self.checkpoint)
