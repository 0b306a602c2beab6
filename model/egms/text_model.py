"""EGMS with its tokenizer: made from pretrained weights or a checkpoint, and saved."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from standfirst.data.errors import StandfirstError, one_line
from standfirst.data.recipe import Recipe
from standfirst.data.settings.training import ModelSettings
from standfirst.model.bart.network import Bart
from standfirst.model.checkpoint import GUIDANCE, TEXT, Checkpoint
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
    egms: EGMS
    tokenizer: Any

    @classmethod
    def pretrained(cls, recipe: Recipe) -> "TextModel":
        return cls._from_folder(model_folder(recipe.model.text, "model.text"), recipe)

    @classmethod
    def load(cls, checkpoint: Checkpoint) -> "TextModel":
        recipe = checkpoint.info.recipe
        model = cls._from_folder(checkpoint.folder / TEXT, recipe)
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
    def _from_folder(cls, folder: Path, recipe: Recipe) -> "TextModel":
        if (kind := model_type(folder)) != "bart":
            raise StandfirstError(f"model.text must be a BART model, but {folder} is {kind}")
        bart = Bart(load_pretrained("BartForConditionalGeneration", folder))
        tokenizer = load_tokenizer(folder)
        return cls(EGMS(bart, None, recipe.vision.max_images), tokenizer)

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
        ends = config.bos_token_id, config.eos_token_id
        return ExampleMaker(
            backend, settings, config.max_position_embeddings, self.egms.image_start, *ends
        )
