"""Frozen linear layers for an x86 CPU, with their weights packed once."""

import torch
from torch import Tensor, nn

from standfirst.runtime.devices import cpu_has

_TRAILER = 8  # bytes after a quantised row: its step and its lowest value, in fp32


class Bf16Linear(nn.Module):
    """In oneDNN's own layout, into which a plain layer's weights are copied at every call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach().bfloat16())
        self.bias = None if linear.bias is None else linear.bias.detach().bfloat16()

    def forward(self, x: Tensor) -> Tensor:
        product: Tensor = torch.ops.mkldnn._linear_pointwise(
            x.bfloat16(), self.packed, self.bias, "none", [], ""
        )
        return product


class Int8Linear(nn.Module):
    """On oneDNN, with a scale for each output channel and a range for each token.

    PyTorch's own dynamic quantisation has one range for the whole batch, which is coarser and makes
    an article's result depend on its neighbours.
    """

    def __init__(self, linear: nn.Linear, output: torch.dtype, gains: Tensor | None) -> None:
        """`gains` are those of a layer norm that makes the input. A few channels can be a hundred
        times the rest, and would leave those few of the 256 values: their gains go to the weights.
        """
        super().__init__()
        weight, self.output, self.excess = linear.weight.detach(), output, None
        if gains is not None:
            gains = gains.detach().abs()
            self.excess = (gains / gains.median().clamp_min(1e-3)).clamp_min(1)
            weight = weight * self.excess
        largest = torch.maximum(weight.amax(1), -weight.amin(1)).clamp_min_(1e-12)
        # Without VNNI, products are summed in pairs in 16 bits: 7-bit weights cannot overflow.
        self.scales = largest / (127 if cpu_has("avx512_vnni") else 63)
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        self.bias = (
            torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach().clone()
        )
        integers = (weight / self.scales[:, None]).round_()
        self.of_ones = integers.sum(1) * self.scales
        self.packed = self._pack(integers.to(torch.int8))

    def forward(self, x: Tensor) -> Tensor:
        tokens = (x if self.excess is None else x / self.excess).flatten(0, -2).float()
        # Made for embedding tables, this is PyTorch's one kernel that quantises by row in a pass.
        rows = torch.ops.quantized.embedding_bag_byte_prepack(tokens.contiguous())
        trailers = rows[:, -_TRAILER:].clone(memory_format=torch.contiguous_format)
        step, lowest = trailers.view(torch.float32).split(1, 1)  # A token is lowest + step * bytes.
        product = self._multiply(rows[:, :-_TRAILER].contiguous())
        torch.addcmul(self.bias, product, step, out=product).addcmul_(self.of_ones, lowest)
        return product.to(self.output).view(*x.shape[:-1], -1)

    def _pack(self, integers: Tensor) -> object:
        return torch.ops.onednn.qlinear_prepack(integers, [800, integers.shape[1]])

    def _multiply(self, rows: Tensor) -> Tensor:
        weights = self.packed, self.scales, self.zeros
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            rows, 1.0, 0, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return product


class NarrowInt8Linear(Int8Linear):
    """On FBGEMM. Without VNNI, it is up to four times as fast for a decoder step's few tokens."""

    def _pack(self, integers: Tensor) -> object:
        scales = self.scales.double()
        quantized = torch._make_per_channel_quantized_tensor(integers, scales, self.zeros, 0)
        return torch.ops.quantized.linear_prepack(quantized, None)

    def _multiply(self, rows: Tensor) -> Tensor:
        product: Tensor = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32(
            rows.float(), 1.0, 0, self.packed
        )
        return product
