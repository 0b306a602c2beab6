"""Visual tokens from any image encoder that transformers loads, such as DINOv2 or a ResNet."""

import inspect
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from standfirst.data.errors import one_line
from standfirst.pipeline.vision.towers import cell_means, encode_in_pieces, patch_map
from standfirst.runtime.devices import best_device
from standfirst.runtime.precision import autocast, choose_precision, quantize_linears
from standfirst.runtime.weights import ModelUnavailable, load_image_processor, load_pretrained

_TRIAL_SIDE = 224
_PATCH = 16  # pixels to a token, as far as the size of a batch is concerned


class AnyImageTower:
    """An image's tokens are its class token or mean, and its feature map averaged over a grid."""

    def __init__(self, folder: Path, precision: str, grid: int) -> None:
        self.grid = grid
        self.device = best_device()
        self.precision = choose_precision(precision, self.device, "bf16")
        # A classifier's checkpoint lacks the pooler that its bare model has. It is not used.
        model = load_pretrained("AutoModel", folder, unused=("pooler.",))
        self.model: Any = getattr(model, "vision_model", model).to(self.device)
        self.processor = load_image_processor(folder)
        try:
            if self.precision == "int8":  # For bf16, autocast suits any model's code.
                quantize_linears(self.model, self.precision)
            self._fit_inputs()
            trial = self.pixels(Image.radial_gradient("L").convert("RGB"))
            first, second = (self([trial])[0] for _ in range(2))
        except (AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise ModelUnavailable(
                f"vision.model: {folder} does not run as an image encoder: {one_line(error)[:120]}"
            ) from None
        if not torch.allclose(first, second, atol=1e-3, equal_nan=True):
            raise ModelUnavailable(f"vision.model: {folder} masks patches at random: use another")

    def _fit_inputs(self) -> None:
        """Find what the model takes. Where that follows an image's shape, all are made square."""
        square, wide = (
            self.processor(images=Image.new("RGB", (width, _TRIAL_SIDE)), return_tensors="pt")
            for width in (_TRIAL_SIDE, 2 * _TRIAL_SIDE)
        )
        shape = square["pixel_values"].shape
        self.side: int = max(_TRIAL_SIDE, min(shape[-2:]))
        accepted = inspect.signature(self.model.forward).parameters
        self.other_inputs: dict[str, Tensor] = {
            name: value.to(self.device)
            for name, value in square.items()
            if name != "pixel_values" and name in accepted
        }
        self.needs_squares = bool(self.other_inputs) or shape != wide["pixel_values"].shape

    def pixels(self, image: Image.Image) -> Tensor:
        if self.needs_squares:
            image = image.resize((self.side, self.side))
        pixels: Tensor = self.processor(images=image, return_tensors="pt")["pixel_values"][0]
        return pixels

    def __call__(self, pixels: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Return tokens [images, tokens, width], and embeddings of unit length [images, width]."""
        patches = (self.side // _PATCH) ** 2
        tokens = torch.cat(
            encode_in_pieces(self._encode, torch.stack(pixels), patches, self.device)
        )
        return tokens, F.normalize(tokens[:, 0], dim=-1)

    def _encode(self, batch: Tensor) -> Tensor:
        others = {
            name: torch.cat([value] * len(batch)) for name, value in self.other_inputs.items()
        }
        with autocast(self.precision, self.device):
            states = self.model(pixel_values=batch, **others).last_hidden_state.float()
        features = states if states.ndim == 4 else patch_map(states)
        has_class_token = states.ndim == 3 and states.shape[1] > features[0, 0].numel()
        whole = states[:, 0] if has_class_token else features.mean((2, 3))
        return torch.cat([whole[:, None], cell_means(features, self.grid)], 1).cpu()
