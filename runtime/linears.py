"""Frozen linear layers for an x86 CPU, with their weights packed once."""

from collections.abc import Mapping
from functools import cache

import torch
from torch import Tensor, nn

from standfirst.runtime import kernels
from standfirst.runtime.devices import cpu_has


class Bf16Linear(nn.Module):
    """A bf16 layer in oneDNN's layout, into which a plain layer copies its weights at each call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = kernels.pack_bf16(linear.weight.detach().bfloat16())
        self.bias = None if linear.bias is None else linear.bias.detach().bfloat16()

    def forward(self, x: Tensor) -> Tensor:
        return kernels.bf16_linear(x.bfloat16(), self.packed, self.bias)


def int8_weights(linear: nn.Linear, gains: Tensor | None = None) -> dict[str, Tensor]:
    """Quantise a layer, with a scale for each output channel. The result can be saved.

    `gains` are those of a layer norm that makes the input. A few channels can be a hundred times
    the rest, and would leave those few of the 256 values: their gains go to the weights.
    """
    weight, tensors = linear.weight.detach(), {}
    if gains is not None:
        gains = gains.detach().abs()
        tensors["excess"] = (gains / gains.median().clamp_min(1e-3)).clamp_min(1)
        weight = weight * tensors["excess"]
    largest = torch.maximum(weight.amax(1), -weight.amin(1)).clamp_min_(1e-12)
    scales = largest / largest_int8_weight()
    integers = (weight / scales[:, None]).round_()
    bias = torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach().clone()
    row_sums = integers.sum(1) * scales
    return tensors | {
        "integers": integers.to(torch.int8),
        "scales": scales,
        "row_sums": row_sums,
        "bias": bias,
    }


def largest_int8_weight() -> int:
    """Without VNNI, products are summed in pairs in 16 bits, which 7 bits cannot overflow."""
    return 127 if cpu_has("avx512_vnni") else 63


class Int8Linear(nn.Module):
    """An int8 layer on oneDNN, with a scale for each output channel and a range for each token.

    PyTorch's own dynamic quantisation has one range for the whole batch, which is coarser and makes
    an article's result depend on its neighbours.
    """

    def __init__(
        self,
        layer: nn.Linear | Mapping[str, Tensor],
        output: torch.dtype = torch.float32,
        gains: Tensor | None = None,
    ) -> None:
        """Take a layer to quantise, or what `int8_weights` made of it. Neither is kept."""
        super().__init__()
        weights = int8_weights(layer, gains) if isinstance(layer, nn.Linear) else layer
        self.output = output
        self.excess = weights["excess"].clone() if "excess" in weights else None
        self.scales = weights["scales"].clone()
        self.row_sums = weights["row_sums"].clone()
        self.bias = weights["bias"].clone()
        self.zeros = torch.zeros(len(self.scales), dtype=torch.long)
        self.packed = self._pack(weights["integers"])

    def forward(self, x: Tensor) -> Tensor:
        tokens = (x if self.excess is None else x / self.excess).flatten(0, -2).float()
        rows, step, lowest = kernels.quantize_rows(tokens)
        product = self._multiply(rows)
        torch.addcmul(self.bias, product, step, out=product).addcmul_(self.row_sums, lowest)
        return product.to(self.output).view(*x.shape[:-1], -1)

    def _pack(self, integers: Tensor) -> object:
        return kernels.pack_onednn_int8(integers)

    def _multiply(self, rows: Tensor) -> Tensor:
        return kernels.onednn_int8_linear(rows, self.packed, self.scales, self.zeros)


class NarrowInt8Linear(Int8Linear):
    """The same on FBGEMM: without VNNI, up to four times as fast for a decoder step's tokens."""

    def _pack(self, integers: Tensor) -> object:
        return kernels.pack_fbgemm_int8(integers, self.scales, self.zeros)

    def _multiply(self, rows: Tensor) -> Tensor:
        return kernels.fbgemm_int8_linear(rows, self.packed)


def int8_kind(narrow: bool) -> type[Int8Linear]:
    """Choose the quicker int8 layer. `narrow` says that it often sees few tokens at once."""
    if narrow and not cpu_has("avx512_vnni") and works(NarrowInt8Linear):
        return NarrowInt8Linear
    return Int8Linear


@cache
def works(kind: type[Bf16Linear] | type[Int8Linear]) -> bool:
    """Tell whether this torch's private kernels make a sound layer of that kind."""
    linear, x = nn.Linear(32, 16, device="meta"), kernels.trial_input(3, 32)
    linear.weight = nn.Parameter(kernels.trial_input(16, 32))
    linear.bias = nn.Parameter(kernels.trial_input(16))
    return kernels.agrees(f"kernel for {kind.__name__}", lambda: kind(linear)(x), linear(x))
