"""BART's forward pass over packed sequences, on layers named as transformers names them.

States are [tokens, width], one sequence after another, so no work goes to padding. Training and
cached decoding run the same layers, and differ only in the `Attention` that they pass in.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from standfirst.runtime.attention import attend_packed

_FIRST_POSITION = 2  # BART's table of positions has two unused rows.


class Attention(Protocol):
    """How a layer attends. Both methods take and return [tokens, heads, head width]."""

    def over_self(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor: ...

    def over_source(self, layer: int, q: Tensor) -> Tensor: ...


class Bart(nn.Module):
    def __init__(self, pretrained: Any) -> None:
        super().__init__()
        self.pretrained = pretrained
        self.config = pretrained.config
        self.dropout = nn.Dropout(0.1)
        self.activation_checkpointing = False

    @property
    def device(self) -> torch.device:
        device: torch.device = self.pretrained.model.encoder.embed_positions.weight.device
        return device

    def embed(self, ids: Tensor) -> Tensor:
        embedded: Tensor = self.pretrained.model.encoder.embed_tokens(ids)
        return embedded

    def encode(self, embedded: Tensor, positions: Tensor, lengths: list[int]) -> Tensor:
        encoder, heads = self.pretrained.model.encoder, self.config.encoder_attention_heads
        return self._stack(encoder, heads, embedded, positions, Packed(lengths))

    def decode(self, ids: Tensor, positions: Tensor, attention: Attention) -> Tensor:
        decoder, heads = self.pretrained.model.decoder, self.config.decoder_attention_heads
        return self._stack(decoder, heads, decoder.embed_tokens(ids), positions, attention)

    def logits(self, states: Tensor) -> Tensor:
        logits: Tensor = self.pretrained.lm_head(states).float()
        bias = getattr(self.pretrained, "final_logits_bias", None)  # `fuse` moves it to the head.
        return logits if bias is None else logits.add_(bias)

    def source_keys(self, layer: int, source: Tensor) -> Sequence[Tensor]:
        """Return one decoder layer's cross-attention keys and values."""
        block = self.pretrained.model.decoder.layers[layer].encoder_attn
        return _project(block, "kv", source, self.config.decoder_attention_heads)

    def _stack(
        self, stack: Any, heads: int, x: Tensor, positions: Tensor, attention: Attention
    ) -> Tensor:
        placed = F.embedding(positions + _FIRST_POSITION, stack.embed_positions.weight)
        x = self._drop(stack.layernorm_embedding(x + placed))
        for number, layer in enumerate(stack.layers):
            arguments = layer, number, heads, x, attention
            if self.activation_checkpointing and torch.is_grad_enabled():
                x = checkpoint(self._layer, *arguments, use_reentrant=False)
            else:
                x = self._layer(*arguments)
        return x

    def _layer(
        self, layer: Any, number: int, heads: int, x: Tensor, attention: Attention
    ) -> Tensor:
        block = layer.self_attn
        attended = attention.over_self(number, *_project(block, "qkv", x, heads))
        x = layer.self_attn_layer_norm(x + self._drop(block.out_proj(attended.flatten(1))))
        if block := getattr(layer, "encoder_attn", None):
            attended = attention.over_source(number, *_project(block, "q", x, heads))
            x = layer.encoder_attn_layer_norm(x + self._drop(block.out_proj(attended.flatten(1))))
        fed = layer.fc2(layer.activation_fn(layer.fc1(x)))
        output: Tensor = layer.final_layer_norm(x + self._drop(fed))
        return output

    def _drop(self, x: Tensor) -> Tensor:
        dropped: Tensor = self.dropout(x) if self.training else x
        return dropped


@dataclass
class Packed:
    """Attention within each sequence, in both directions: the encoder's."""

    lengths: list[int]

    def over_self(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return attend_packed(q, k, v, self.lengths, self.lengths, causal=False)

    def over_source(self, layer: int, q: Tensor) -> Tensor:
        raise TypeError("an encoder has no source")


@dataclass
class TeacherForced:
    """The decoder's attention when whole targets are given."""

    bart: Bart
    lengths: list[int]
    sources: Tensor
    source_lengths: list[int]

    def over_self(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return attend_packed(q, k, v, self.lengths, self.lengths, causal=True)

    def over_source(self, layer: int, q: Tensor) -> Tensor:
        k, v = self.bart.source_keys(layer, self.sources)
        return attend_packed(q, k, v, self.lengths, self.source_lengths, causal=False)


def _project(block: Any, parts: str, x: Tensor, heads: int) -> Sequence[Tensor]:
    """Return those of q, k and v as [tokens, heads, head width], in one product if `fuse` ran."""
    if fused := getattr(block, f"{parts}_proj", None):
        projected: Tensor = fused(x)
        return projected.view(len(x), len(parts), heads, -1).unbind(1)
    return [getattr(block, f"{part}_proj")(x).view(len(x), heads, -1) for part in parts]
