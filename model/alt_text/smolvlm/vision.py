"""SmolVLM's vision tower and connector, which turn a tile of pixels into tokens."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from standfirst.runtime.attention import attend
from standfirst.runtime.residual import Product, Reader, Stream, Writer, float_type, stored
from standfirst.runtime.streams import stop_if_abandoned


def export_vision(model: Any, images: Any, language: Stream) -> dict[str, Any]:
    """Return a `VisionTower`'s weights, from transformers' model and image processor."""
    tower, config = model.vision_model, model.config.vision_config
    stream = Stream(config.hidden_size, language.precision, centred=True)
    unquantized = "bf16" if language.precision == "bf16" else "fp32"
    side = images.max_image_size["longest_edge"]
    grid = side // config.patch_size

    embeddings = tower.embeddings.float()
    blank, visible = torch.zeros(1, 3, side, side), torch.ones(1, grid, grid, dtype=torch.bool)
    by_pixel = embeddings.patch_embedding.weight.permute(2, 3, 1, 0).flatten(0, 2)
    patches = stream.written(by_pixel).T

    projection = language.written(model.connector.modality_projection.proj.weight.T).T
    by_patch = projection.unflatten(1, (-1, config.hidden_size))
    return {
        "side": side,
        "patch": config.patch_size,
        "merged": model.config.scale_factor,
        "heads": config.num_attention_heads,
        "epsilon": config.layer_norm_eps,
        "resample": int(images.resample),
        "mean": torch.tensor(images.image_mean) / images.rescale_factor,
        "deviation": torch.tensor(images.image_std) / images.rescale_factor,
        "patches": stored(patches, torch.zeros(len(patches)), unquantized),
        "positions": stream.written(embeddings(blank, visible)[0]),
        "layers": [_export_layer(layer, stream) for layer in tower.encoder.layers],
        "projection": stored(*stream.read(tower.post_layernorm, by_patch, None), unquantized),
    }


def _export_layer(layer: Any, stream: Stream) -> dict[str, Any]:
    attention = layer.self_attn
    projections = attention.q_proj, attention.k_proj, attention.v_proj
    return {
        "qkv": stream.reader(layer.layer_norm1, *projections),
        "out": stream.writer(attention.out_proj),
        "up": stream.reader(layer.layer_norm2, layer.mlp.fc1),
        "down": stream.writer(layer.mlp.fc2),
    }


class VisionTower:
    def __init__(self, weights: dict[str, Any], precision: str, device: torch.device) -> None:
        self.side: int = weights["side"]
        self.resample: int = weights["resample"]
        self._patch, self._merged = weights["patch"], weights["merged"]
        self._heads, self._epsilon = weights["heads"], weights["epsilon"]
        self._mean, self._deviation = weights["mean"].to(device), weights["deviation"].to(device)
        self._positions = weights["positions"].to(device)
        dtype = float_type(precision, device)
        self._patches = Product(weights["patches"], device, dtype)
        self._projection = Product(weights["projection"], device, dtype)
        self._layers = [
            (
                Reader(Product(layer["qkv"], device, dtype), self._epsilon, dtype, gelu=False),
                Writer(layer["out"], device, dtype),
                Reader(Product(layer["up"], device, dtype), self._epsilon, dtype, gelu=True),
                Writer(layer["down"], device, dtype),
            )
            for layer in weights["layers"]
        ]

    def __call__(self, tiles: Tensor) -> Tensor:
        """Return tokens [images, tokens, width] for bytes [images, side, side, 3]."""
        grid = self.side // self._patch
        covered = grid * self._patch  # Patches of 14 leave out the edge of a tile of 384.
        pixels = (tiles[:, :covered, :covered] - self._mean) / self._deviation
        embedded = self._patches(_squares(pixels, self._patch)) + self._positions
        stream = embedded.flatten(0, 1)
        for qkv, out, up, down in self._layers:
            stop_if_abandoned()
            projected = qkv(stream).view(*embedded.shape[:2], 3, self._heads, -1)
            out.add(stream, _attention(*projected.unbind(2)).reshape(stream.shape))
            down.add(stream, up(stream))
        normalised = F.rms_norm(stream, stream.shape[1:], eps=self._epsilon)
        return self._projection(_squares(normalised.view(len(tiles), grid, grid, -1), self._merged))


def _squares(grid: Tensor, side: int) -> Tensor:
    """Cut [images, rows, columns, channels] into [images, squares, side * side * channels]."""
    cut: Tensor = grid.unflatten(2, (-1, side)).unflatten(1, (-1, side))
    return cut.transpose(2, 3).flatten(3).flatten(1, 2)


def _attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Attend within each image of [images, tokens, heads, head width]."""
    if len(q) == 1:
        return attend(q[0], k[0], v[0])
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    return F.scaled_dot_product_attention(q, k, v).transpose(1, 2)
