"""Which summarizer a recipe and a checkpoint stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from standfirst.data.errors import StandfirstError
from standfirst.data.recipe import Recipe
from standfirst.data.store.keys import digest_file
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.editing.editor import edits
from standfirst.model.interfaces import Summarizer
from standfirst.runtime.weights import model_folder, model_identity, model_type

_VERSION = 3  # Raise it when the same model and settings give another summary.
_PROMPTING = "generation_config.json", "tokenizer_config.json", "chat_template.jinja"


@dataclass(frozen=True)
class SummarizerSpec:
    """The checkpoint's EGMS, or else the recipe's pretrained text model."""

    recipe: Recipe
    checkpoint: Checkpoint | None = None
    download: bool = True  # whether a missing model may be fetched

    @property
    def stages(self) -> Sequence[str]:
        model = self.recipe.model
        if not self.checkpoint or not self.checkpoint.sees_images or model.images == "none":
            return []
        return ["vision", "link", "image_link"] if model.join else ["vision", "link"]

    def settings(self) -> dict[str, Any]:
        trained = self.checkpoint.info.recipe if self.checkpoint else self.recipe
        decode = self.recipe.decode.model_dump(exclude={"batch_size"})
        decode["edit"] = edits(self.recipe.decode, trained)
        settings = {"summarizer": _VERSION, "decode": decode}
        if self.checkpoint:
            blind = self.recipe.model.images == "none"
            return settings | {"checkpoint": self.checkpoint.info.id, "without_images": blind}
        folder = self._text_folder()
        generation = [digest_file(folder / name) for name in _PROMPTING if (folder / name).exists()]
        model = self.recipe.model.model_dump() | {"text": model_identity(folder)}
        return settings | {"model": model, "generation": generation}

    def load(self) -> Summarizer:
        if self.checkpoint or model_type(self._text_folder()) == "bart":
            from standfirst.model.egms.summarizer import EGMSSummarizer

            return EGMSSummarizer(self.recipe, self.checkpoint)
        from standfirst.model.pretrained.summarizer import PretrainedSummarizer

        return PretrainedSummarizer(self.recipe)

    def _text_folder(self) -> Path:
        return model_folder(self.recipe.model.text, "model.text", self.download)


def require_bart(recipe: Recipe) -> None:
    """Refuse to train a text model that is not BART, having fetched only its configuration."""
    name = recipe.model.text
    kind = model_type(_configuration_folder(name))
    if kind != "bart":
        raise StandfirstError(
            f"EGMS is built on BART, but model.text={name} is a {kind} model: it can summarise "
            "as it is, but to train, name a BART such as facebook/bart-large-cnn"
        )


def _configuration_folder(name: str) -> Path:
    """Return a folder with the model's config.json, and perhaps no weights."""
    if Path(name).expanduser().is_dir():
        return model_folder(name, "model.text")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, "config.json")
        config = cached if isinstance(cached, str) else hf_hub_download(name, "config.json")
    except Exception:  # The hub's client raises many kinds; `model_folder` words them for users.
        return model_folder(name, "model.text")
    return Path(config).parent
