"""EGMS with its tokenizer: made from pretrained weights or a checkpoint, and saved."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from standfirst.data.errors import StandfirstError, one_line
from standfirst.data.recipe import Recipe
from standfirst.data.settings.decoding import WordRange
from standfirst.data.settings.training import ModelSettings
from standfirst.model.bart.beam_search import forces_bos
from standfirst.model.bart.network import Bart
from standfirst.model.checkpoint import GUIDANCE, TEXT, Checkpoint
from standfirst.model.editing.editor import TOKENS_PER_WORD
from standfirst.model.egms.examples import ExampleMaker
from standfirst.model.egms.network import EGMS, EGMSLayers, TokenShapes
from standfirst.runtime.weights import (
    load_pretrained,
    load_tokenizer,
    model_folder,
    model_type,
)


@dataclass
class TextModel:
    """Two facts of ours are saved in BART's configuration: `forces_bos` and `summary_words`."""

    egms: EGMS
    tokenizer: Any

    @classmethod
    def pretrained(cls, recipe: Recipe) -> "TextModel":
        return cls._from_folder(model_folder(recipe.model.text, "model.text"), recipe, tuned=False)

    @classmethod
    def load(cls, checkpoint: Checkpoint) -> "TextModel":
        recipe = checkpoint.info.recipe
        model = cls._from_folder(checkpoint.folder / TEXT, recipe, checkpoint.info.tuned)
        if checkpoint.sees_images:
            try:
                weights = load_file(checkpoint.folder / GUIDANCE)
            except SafetensorError as error:
                raise StandfirstError(
                    f"{checkpoint.folder / GUIDANCE}: {one_line(error)}"
                ) from None
            shapes = TokenShapes.of_weights(weights)
            guidance = model.add_guidance(shapes, weights["entities.table.weight"], recipe)
            guidance.load_state_dict(weights)
        return model

    @classmethod
    def _from_folder(cls, folder: Path, recipe: Recipe, tuned: bool) -> "TextModel":
        if (kind := model_type(folder)) != "bart":
            raise StandfirstError(f"model.text must be a BART model, but {folder} is {kind}")
        bart = Bart(load_pretrained("BartForConditionalGeneration", folder))
        if not hasattr(bart.config, "forces_bos"):  # A checkpoint that does not say had <s>.
            bart.config.forces_bos = tuned or _generates_bos(bart, folder)
        tokenizer = load_tokenizer(folder)
        return cls(EGMS(bart, None, recipe.vision.max_images), tokenizer)

    def generation_settings(self) -> dict[str, Any]:
        """Return those of transformers' generation settings that the model states."""
        return dict(self.egms.bart.pretrained.generation_config.to_diff_dict())

    def learn_length(self, targets: Sequence[list[int]]) -> None:
        """Record the words of a short and of a long reference summary."""
        texts = self.tokenizer.backend_tokenizer.decode_batch(list(targets))
        least, most = np.percentile([len(text.split()) for text in texts], [25, 95])
        self.egms.bart.config.summary_words = [int(least), max(1, round(1.1 * float(most)))]

    def summary_words(self, token_lengths: tuple[int, int]) -> WordRange:
        """Return what `learn_length` recorded, or else the same from the references' tokens."""
        estimate = [max(1, int((tokens - 3) / TOKENS_PER_WORD)) for tokens in token_lengths]
        return WordRange(*getattr(self.egms.bart.config, "summary_words", estimate))

    def add_guidance(
        self, shapes: TokenShapes, vectors: torch.Tensor, recipe: Recipe
    ) -> EGMSLayers:
        guidance = EGMSLayers(shapes, vectors, self.egms.bart.config.d_model)
        self.egms = EGMS(self.egms.bart, guidance, recipe.vision.max_images)
        if self.egms.image_start < 16:
            raise StandfirstError(
                f"{recipe.vision.max_images} images of {shapes.positions_per_image} positions "
                "leave no room for the text: lower vision.max_images or vision.grid"
            )
        return guidance

    def save(self, folder: Path) -> None:
        self.egms.bart.pretrained.save_pretrained(folder / TEXT)
        self.tokenizer.save_pretrained(folder / TEXT)
        if self.egms.guidance:
            save_file(self.egms.guidance.state_dict(), folder / GUIDANCE)

    def example_maker(self, settings: ModelSettings) -> ExampleMaker:
        backend, config = self.tokenizer.backend_tokenizer, self.egms.bart.config
        backend.encode_special_tokens = True  # "</s>" in an article is text like any other.
        backend.no_truncation()
        backend.no_padding()
        if not self.egms.guidance:
            settings = settings.model_copy(update={"images": "none"})
        return ExampleMaker(
            backend,
            settings,
            config.max_position_embeddings,
            self.egms.image_start,
            config.bos_token_id,
            config.eos_token_id,
            forces_bos(config),
        )


def _generates_bos(bart: Bart, folder: Path) -> bool:
    """Tell whether the model forces <s>, by its generation settings or by BART's older name."""
    saved = json.loads((folder / "config.json").read_bytes())
    forced = bart.pretrained.generation_config.forced_bos_token_id
    return forced is not None or bool(saved.get("force_bos_token_to_be_generated"))
