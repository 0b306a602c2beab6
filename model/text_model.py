"""EGMS with its tokenizer: made from pretrained weights or a checkpoint, and saved."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from standfirst.data.errors import StandfirstError, one_line
from standfirst.data.recipe import ModelSettings, Recipe
from standfirst.data.weights import (
    load_pretrained,
    load_tokenizer,
    model_folder,
    model_type,
)
from standfirst.model.bart import Bart
from standfirst.model.checkpoint import GUIDANCE, TEXT, Checkpoint
from standfirst.model.egms import EGMS, Guidance
from standfirst.model.examples import ExampleMaker


@dataclass
class TextModel:
    egms: EGMS
    tokenizer: Any

    @classmethod
    def pretrained(cls, recipe: Recipe) -> "TextModel":
        return cls._from_folder(model_folder(recipe.model.text, "model.text"), recipe)

    @classmethod
    def load(cls, checkpoint: Checkpoint) -> "TextModel":
        recipe = checkpoint.card.recipe
        model = cls._from_folder(checkpoint.folder / TEXT, recipe)
        if checkpoint.sees_images:
            try:
                weights = load_file(checkpoint.folder / GUIDANCE)
            except SafetensorError as error:
                raise StandfirstError(
                    f"{checkpoint.folder / GUIDANCE}: {one_line(error)}"
                ) from None
            tokens, features = weights["images.mean"].shape
            guidance = model.add_guidance(
                (tokens, features), weights["entities.table.weight"], recipe
            )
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
        self, visual_shape: tuple[int, int], vectors: torch.Tensor, recipe: Recipe
    ) -> Guidance:
        guidance = Guidance(visual_shape, vectors, self.egms.bart.config.d_model)
        self.egms = EGMS(self.egms.bart, guidance, recipe.vision.max_images)
        if self.egms.image_start < 16:
            raise StandfirstError(
                f"{recipe.vision.max_images} images of {visual_shape[0] + 1} positions leave no "
                "room for the text: lower vision.max_images or vision.grid"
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
