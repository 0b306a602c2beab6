"""The frozen image and text towers on torch: SigLIP, CLIP, and BLIP-2's ViT with its Q-Former.

On a CPU, SigLIP runs by default as `compiled_siglip.py` has it.
"""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from PIL.Image import Image
from torch import Tensor, nn

from standfirst.runtime.attention import attend, scaled
from standfirst.runtime.devices import batch_that_fits, best_device, if_out_of_memory
from standfirst.runtime.precision import autocast, choose_precision, quantize_linears
from standfirst.runtime.streams import in_streams, stream_count
from standfirst.runtime.weights import (
    load_image_processor,
    load_pretrained,
    load_tokenizer,
    model_type,
    transformers,
)

R = TypeVar("R")
_TOKENS_AT_ONCE = 800
_BYTES_PER_TOKEN = 1 << 17  # of one layer's activations: twice what ViT-g needs in fp32
_MEMORY_ADVICE = "use fewer --workers, or a smaller vision.model"
_CLASSES = {
    "siglip": "SiglipModel",
    "clip": "CLIPModel",
    "blip-2": "Blip2VisionModelWithProjection",
}


def encode_in_pieces(
    encode: Callable[[Tensor], R], batch: Tensor, tokens: int, device: torch.device
) -> list[R]:
    """Encode items of so many tokens, in pieces that a CPU's cache or a GPU's memory holds."""
    if device.type == "cpu":
        streams = stream_count(device)
        rounds = math.ceil(len(batch) * tokens / streams / _TOKENS_AT_ONCE)
        count = min(len(batch), streams * rounds)
    else:
        size = batch_that_fits(device, tokens * _BYTES_PER_TOKEN, len(batch))
        count = math.ceil(len(batch) / size)
    with if_out_of_memory(_MEMORY_ADVICE):
        pieces = batch.to(device).tensor_split(count)
        results = dict(in_streams(torch.inference_mode()(encode), pieces, device))
    return [results[number] for number in range(len(pieces))]


def patch_map(states: Tensor) -> Tensor:
    """Lay the patches out as [images, width, rows, columns], without the tokens before them."""
    side = math.isqrt(states.shape[1])
    patches: Tensor = states[:, -side * side :].transpose(1, 2).unflatten(2, (side, side))
    return patches


def cell_means(features: Tensor, grid: int) -> Tensor:
    """Average a feature map over a grid of cells, into [images, cells, width]."""
    return F.adaptive_avg_pool2d(features, grid).flatten(2).transpose(1, 2)


def _attend_each(
    layer: nn.Module, q: Tensor, k: Tensor, v: Tensor, *args: Any, **kwargs: Any
) -> tuple[Tensor, None]:
    """Attend as transformers asks, on [images, heads, tokens, head width], with no mask."""
    images = zip(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), strict=True)
    return torch.stack([attend(*image) for image in images]), None


class ProbeAttention(nn.Module):
    """Pools as SigLIP does. With one constant query, no patch needs its own key or value."""

    def __init__(self, attention: Any, probe: Tensor) -> None:
        super().__init__()
        q, k, self.values = attention.in_proj_weight.detach().view(
            3, attention.num_heads, -1, attention.embed_dim
        )
        q_bias, _, self.bias = attention.in_proj_bias.detach().view(3, len(q), -1)
        query = scaled(q @ probe.detach().flatten() + q_bias)
        self.scorers = torch.einsum("hd,hdw->hw", query, k)
        self.out_proj = attention.out_proj

    def forward(self, probe: Tensor, patches: Tensor, _: Tensor) -> tuple[Tensor]:
        pooled = (self.scorers @ patches.transpose(1, 2)).softmax(2) @ patches
        values = torch.einsum("ihw,hdw->ihd", pooled, self.values) + self.bias
        return (self.out_proj(values.flatten(1))[:, None],)


class _Tower:
    def __init__(self, folder: Path, precision: str, unused: str) -> None:
        self.kind = model_type(folder)
        self.device = best_device()
        self.model: Any = load_pretrained(_CLASSES[self.kind], folder)
        setattr(self.model, unused, None)
        self.precision = choose_precision(precision, self.device, "bf16")
        with if_out_of_memory(_MEMORY_ADVICE):
            self.model.to(self.device)
            quantize_linears(self.model, self.precision, skip="head|qformer|_projection")


class ImageTower(_Tower):
    def __init__(self, folder: Path, precision: str, grid: int) -> None:
        super().__init__(folder, precision, unused="text_model")
        self.grid = grid
        if self.device.type == "cpu":
            transformers().AttentionInterface.register("standfirst", _attend_each)
            self.model.vision_model.config._attn_implementation = "standfirst"
            if self.kind == "siglip":
                head = self.model.vision_model.head
                head.attention = ProbeAttention(head.attention, head.probe)
        self.side: int = self.model.config.vision_config.image_size
        self.processor = load_image_processor(folder)

    def pixels(self, image: Image) -> Tensor:
        pixels: Tensor = self.processor(images=image, return_tensors="pt")["pixel_values"][0]
        return pixels

    def __call__(self, pixels: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Return tokens [images, tokens, width], and embeddings of unit length [images, width]."""
        patches = (self.side // self.model.config.vision_config.patch_size) ** 2
        pieces = encode_in_pieces(self._encode, torch.stack(pixels), patches, self.device)
        tokens, embeddings = zip(*pieces, strict=True)
        return torch.cat(tokens), torch.cat(embeddings)

    def _encode(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        model = self.model
        with autocast(self.precision, self.device):
            # Channels first would leave the residual stream transposed in every layer.
            output = model.vision_model(batch.contiguous(memory_format=torch.channels_last))
            states, embedding = output.last_hidden_state, output.pooler_output
            if self.kind == "blip-2":  # Eq. 1: the Q-Former's own output, before any projection
                queries = model.query_tokens.expand(len(batch), -1, -1)
                tokens = model.qformer(query_embeds=queries, encoder_hidden_states=states)[0]
            else:
                cells = cell_means(patch_map(states.float()), self.grid)
                tokens = torch.cat([embedding[:, None].float(), cells], 1)
            if self.kind == "clip":
                embedding = model.visual_projection(embedding)
        return tokens.float().cpu(), F.normalize(embedding.float(), dim=-1).cpu()


class TextTower(_Tower):
    def __init__(self, folder: Path, precision: str) -> None:
        super().__init__(folder, precision, unused="vision_model")
        self.tokenizer = load_tokenizer(folder)
        self.logit_scale = float(self.model.logit_scale.detach().exp())

    def __call__(self, texts: list[str]) -> Tensor:
        """Return embeddings of unit length. SigLIP was trained on full, unmasked padding."""
        ids = self.tokenizer(
            texts,
            padding="max_length" if self.kind == "siglip" else "longest",
            truncation=True,
            max_length=self.model.config.text_config.max_position_embeddings,
            split_special_tokens=True,
            return_tensors="pt",
        )["input_ids"]
        return torch.cat(encode_in_pieces(self._encode, ids, ids.shape[1], self.device))

    def _encode(self, ids: Tensor) -> Tensor:
        with autocast(self.precision, self.device):
            embedding = self.model.text_model(ids).pooler_output
            if self.kind == "clip":
                embedding = self.model.text_projection(embedding)
        return F.normalize(embedding.float(), dim=-1).cpu()
