"""BART's forward pass over packed sequences, on the weights that transformers loads.

States are [tokens, width], one sequence after another, so no work goes to padding. Training and
cached decoding run the same layers, and differ only in the `Attention` that they pass in.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from standfirst.runtime.attention import attend_packed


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
        device: torch.device = self.pretrained.final_logits_bias.device
        return device

    def embed(self, ids: Tensor) -> Tensor:
        embedded: Tensor = self.pretrained.model.encoder.embed_tokens(ids)
        return embedded

    def encode(self, embedded: Tensor, positions: Tensor, lengths: list[int]) -> Tensor:
        return self._stack(self.pretrained.model.encoder, embedded, positions, Packed(lengths))

    def decode(self, ids: Tensor, positions: Tensor, attention: Attention) -> Tensor:
        decoder = self.pretrained.model.decoder
        return self._stack(decoder, decoder.embed_tokens(ids), positions, attention)

    def logits(self, states: Tensor) -> Tensor:
        logits: Tensor = self.pretrained.lm_head(states).float()
        return logits.add_(self.pretrained.final_logits_bias)

    def source_keys(self, layer: int, source: Tensor) -> tuple[Tensor, Tensor]:
        """Return one decoder layer's cross-attention keys and values."""
        heads = self.pretrained.model.decoder.layers[layer].encoder_attn
        return _split_heads(heads, "k_proj", source), _split_heads(heads, "v_proj", source)

    def feed_forward_gains(self) -> dict[nn.Module, Tensor]:
        """Map each feed-forward layer to the gains of the layer norm that it reads."""
        encoder, decoder = self.pretrained.model.encoder, self.pretrained.model.decoder
        gains = {layer.fc1: layer.self_attn_layer_norm.weight for layer in encoder.layers}
        return gains | {layer.fc1: layer.encoder_attn_layer_norm.weight for layer in decoder.layers}

    def _stack(self, stack: Any, x: Tensor, positions: Tensor, attention: Attention) -> Tensor:
        placed = F.embedding(positions + stack.embed_positions.offset, stack.embed_positions.weight)
        x = self.dropout(stack.layernorm_embedding(x + placed))
        for number, layer in enumerate(stack.layers):
            if self.activation_checkpointing and torch.is_grad_enabled():
                x = checkpoint(self._layer, layer, number, x, attention, use_reentrant=False)
            else:
                x = self._layer(layer, number, x, attention)
        return x

    def _layer(self, layer: Any, number: int, x: Tensor, attention: Attention) -> Tensor:
        heads = layer.self_attn
        q, k, v = (_split_heads(heads, name, x) for name in ("q_proj", "k_proj", "v_proj"))
        attended = heads.out_proj(attention.over_self(number, q, k, v).flatten(1))
        x = layer.self_attn_layer_norm(x + self.dropout(attended))
        if heads := getattr(layer, "encoder_attn", None):
            attended = attention.over_source(number, _split_heads(heads, "q_proj", x))
            x = layer.encoder_attn_layer_norm(x + self.dropout(heads.out_proj(attended.flatten(1))))
        fed = layer.fc2(layer.activation_fn(layer.fc1(x)))
        output: Tensor = layer.final_layer_norm(x + self.dropout(fed))
        return output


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


def _split_heads(heads: Any, projection: str, x: Tensor) -> Tensor:
    projected: Tensor = getattr(heads, projection)(x)
    return projected.view(len(x), heads.num_heads, -1)
