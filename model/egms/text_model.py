"""EGMS with its tokenizer: made from pretrained weights or a checkpoint, and saved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from standfirst.data.errors import StandfirstError, one_line
from standfirst.data.recipe import Recipe
from standfirst.data.settings.decoding import WordRange
from standfirst.data.settings.training import ModelSettings
from standfirst.model.bart.beam_search import forces_bos
from standfirst.model.bart.loading import LoadedBart, load_bart
from standfirst.model.checkpoint import GUIDANCE, TEXT, Checkpoint
from standfirst.model.editing.editor import TOKENS_PER_WORD
from standfirst.model.egms.examples import ExampleMaker
from standfirst.model.egms.network import EGMS, EGMSLayers, TokenShapes
from standfirst.runtime.weights import (
    model_folder,
)

Loader = Callable[[Path, bool], LoadedBart]  # as `load_bart`


@dataclass
class TextModel:
    """Two facts of ours are saved in BART's configuration: `forces_bos` and `summary_words`."""

    egms: EGMS
    loaded: LoadedBart

    @classmethod
    def pretrained(cls, recipe: Recipe, load: Loader = load_bart) -> "TextModel":
        loaded = load(model_folder(recipe.model.text, "model.text"), False)
        return cls(EGMS(loaded.bart, None, recipe.vision.max_images), loaded)

    @classmethod
    def load(cls, checkpoint: Checkpoint, load: Loader = load_bart) -> "TextModel":
        recipe = checkpoint.info.recipe
        loaded = load(checkpoint.folder / TEXT, checkpoint.info.tuned)
        model = cls(EGMS(loaded.bart, None, recipe.vision.max_images), loaded)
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

    def learn_length(self, targets: Sequence[list[int]]) -> None:
        """Record the words of a short and of a long reference summary."""
        texts = self.loaded.tokenizer.decode_batch(list(targets))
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
        self.loaded.save_tokenizer(folder / TEXT)
        if self.egms.guidance:
            save_file(self.egms.guidance.state_dict(), folder / GUIDANCE)

    def example_maker(self, settings: ModelSettings) -> ExampleMaker:
        backend, config = self.loaded.tokenizer, self.egms.bart.config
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
