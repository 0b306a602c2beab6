"""SmolVLM's language model, a Llama, on tokens that are laid end to end."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from standfirst.runtime.residual import Product, Reader, Stream, Writer, float_type
from standfirst.runtime.streams import stop_if_abandoned

# From a layer's number and [tokens, heads of queries, keys and values, head width], to [tokens, -1]
Attend = Callable[[int, Tensor], Tensor]


def export_language(network: Any, stream: Stream) -> dict[str, Any]:
    """Return a `LanguageModel`'s weights, from transformers' whole network."""
    llama = network.model.text_model
    embeddings = stream.written(llama.embed_tokens.weight)
    return {
        "key_heads": llama.config.num_key_value_heads,
        "epsilon": llama.config.rms_norm_eps,
        "frequencies": llama.rotary_emb.inv_freq.float(),
        "embeddings": embeddings if stream.precision == "fp32" else embeddings.bfloat16(),
        "layers": [_export_layer(layer, stream) for layer in llama.layers],
        "head": stream.reader(llama.norm, _centred(network.lm_head)),
    }


def _export_layer(layer: Any, stream: Stream) -> dict[str, Any]:
    attention, mlp = layer.self_attn, layer.mlp
    projections = attention.q_proj, attention.k_proj, attention.v_proj
    return {
        "qkv": stream.reader(layer.input_layernorm, *projections),
        "out": stream.writer(attention.o_proj),
        "up": stream.reader(layer.post_attention_layernorm, mlp.gate_proj, mlp.up_proj),
        "down": stream.writer(mlp.down_proj),
    }


def _centred(head: nn.Linear) -> nn.Linear:
    """Take out what all words' scores share. No probability changes, and less is rounded."""
    weight = head.weight.detach().float()
    centred = nn.Linear(head.in_features, head.out_features, bias=False, device="meta")
    centred.weight = nn.Parameter(weight - weight.mean(0))
    return centred


class LanguageModel:
    def __init__(self, weights: dict[str, Any], precision: str, device: torch.device) -> None:
        self.device, self.dtype = device, float_type(precision, device)
        self.depth: int = len(weights["layers"])
        self.key_heads: int = weights["key_heads"]
        self.head_width = 2 * len(weights["frequencies"])
        frequencies = weights["frequencies"].to(device)
        self._frequencies = torch.cat([-frequencies, frequencies])  # The sign is the sine's.
        self._embeddings = weights["embeddings"].to(device)

        def reader(part: dict[str, Tensor], output: torch.dtype) -> Reader:
            product = Product(part, device, self.dtype, narrow=True)
            return Reader(product, weights["epsilon"], output, gelu=False)

        inner = torch.float32 if device.type == "cpu" else self.dtype  # the quicker to work on
        self._layers = [
            (
                reader(layer["qkv"], inner),
                Writer(layer["out"], device, self.dtype, narrow=True),
                reader(layer["up"], inner),
                Writer(layer["down"], device, self.dtype, narrow=True),
            )
            for layer in weights["layers"]
        ]
        self._head = reader(weights["head"], torch.float32)

    def embed(self, tokens: Tensor) -> Tensor:
        return F.embedding(tokens, self._embeddings).float()

    def run(self, stream: Tensor, positions: Tensor, attend: Attend) -> None:
        """Pass embeddings [tokens, width] through the layers, in place."""
        angles = positions[:, None, None] * self._frequencies
        cosines, sines = angles.cos(), angles.sin()
        for number, (qkv, out, up, down) in enumerate(self._layers):
            stop_if_abandoned()
            heads = qkv(stream).view(len(stream), -1, self.head_width)
            turning = heads[:, : -self.key_heads]  # the queries and the keys
            partners = turning.roll(self.head_width // 2, 2)
            torch.addcmul(turning * cosines, partners, sines, out=turning)
            out.add(stream, attend(number, heads.to(self.dtype)))
            gates, values = up(stream).chunk(2, 1)
            down.add(stream, F.silu(gates).mul_(values))

    def log_probabilities(self, stream: Tensor) -> Tensor:
        """Return [tokens, vocabulary], for the token after each of those that were run."""
        return self._head(stream).log_softmax(1)
