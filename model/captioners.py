"""Which captioner a recipe and a checkpoint stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from standfirst.data.detections import SOURCES
from standfirst.data.errors import StandfirstError
from standfirst.data.recipe import Recipe
from standfirst.data.settings.captions import CaptionSettings
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.interfaces import Captioner
from standfirst.runtime.weights import model_folder, model_identity

# Raise one when the same model and settings give another caption.
_M4C_VERSION, _PRETRAINED_VERSION = 1, 2
PRETRAINED = "caption.pretrained"
NO_CAPTIONER = (
    f"this recipe has no pretrained captioner: set {PRETRAINED} to one, or train M4C+ST with "
    "`standfirst train --task caption`"
)


@dataclass(frozen=True)
class CaptionerSpec:
    """The checkpoint's M4C or tuned model; or else the recipe's pretrained model."""

    recipe: Recipe
    checkpoint: Checkpoint | None = None
    download: bool = True  # whether the pretrained model may be fetched

    @property
    def stages(self) -> Sequence[str]:
        return [*SOURCES, "regions"] if self._is_m4c else list(SOURCES)

    def settings(self) -> dict[str, Any]:
        trained = {"checkpoint": self.checkpoint.info.id} if self.checkpoint else {}
        if self._is_m4c:
            return {"captioner": _M4C_VERSION, **trained}
        names = {"max_characters", "beams", "pretrained_precision"}
        chosen = self.recipe.caption.model_dump(include=names)
        identity = model_identity(self._pretrained_folder())
        return {"captioner": _PRETRAINED_VERSION, PRETRAINED: identity, **chosen, **trained}

    def load(self) -> Captioner:
        if self.checkpoint and self._is_m4c:
            from standfirst.model.m4c.captioner import M4CCaptioner

            return M4CCaptioner.load(self.checkpoint)
        from standfirst.model.alt_text.captioner import PretrainedCaptioner

        adapter = self.checkpoint.folder if self.checkpoint else None
        return PretrainedCaptioner.load(self._pretrained_folder(), self.recipe.caption, adapter)

    @property
    def _is_m4c(self) -> bool:
        return self.checkpoint is not None and self.checkpoint.info.recipe.caption.model != "lora"

    def _pretrained_folder(self) -> Path:
        """Find the model. An adapter's is the one that it was tuned on, unless another is set."""
        name = self.recipe.caption.pretrained
        if not self.checkpoint:
            return pretrained_folder(name, self.download)
        tuned_on = self.checkpoint.info.recipe.caption.pretrained
        if name in ("", CaptionSettings().pretrained):
            name = tuned_on
        folder = pretrained_folder(name, self.download)
        if model_identity(folder) != self.checkpoint.info.encoder.get(PRETRAINED):
            raise StandfirstError(
                f"{self.checkpoint.folder} was tuned on other weights ({tuned_on}) than those in "
                f"{folder}: set {PRETRAINED} to a copy of those, or pass --checkpoint none"
            )
        return folder


def pretrained_folder(name: str, download: bool = True) -> Path:
    """Return the pretrained captioner's folder, fetching it if need be."""
    if not name:
        raise StandfirstError(NO_CAPTIONER)
    return model_folder(name, PRETRAINED, download)
