"""Every private or deprecated torch call in the project, and the trial that guards each.

A later torch may remove these calls or change their meaning. So a caller first asks `agrees` to
compare its fast path with plain torch on a small input, and takes the plain path if they differ.
"""

import logging
from collections.abc import Callable
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

log = logging.getLogger(__name__)
_TOLERANCE = 0.05  # relative; above the rounding of int8 and bf16
_TRAILER = 8  # bytes after a quantised row: its step and its lowest value, in fp32
_POINTWISE = [0, 0], [1, 1], [1, 1]  # a convolution's padding, stride and dilation
_NO_ACTIVATION: tuple[str, list[float], str] = "none", [], ""


def agrees(name: str, fast: Callable[[], Tensor], plain: Tensor) -> bool:
    """Tell whether a fast path runs and gives the plain result. Warn if it does not."""
    try:
        with torch.no_grad():
            result = fast().float()
            error = (result - plain.float()).norm() / plain.float().norm()
        if result.shape == plain.shape and error < _TOLERANCE:
            return True
    except Exception:  # A changed private call may raise anything.
        log.debug(f"{name} failed", exc_info=True)
    log.warning(f"torch {torch.__version__} has no working {name}, so a slower path is used")
    return False


def trial_input(*shape: int) -> Tensor:
    """Return fixed noise, without drawing from the random numbers that training depends on."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def pack_bf16(weight: Tensor) -> object:
    return torch.ops.mkldnn._reorder_linear_weight(weight)


def bf16_linear(x: Tensor, packed: object, bias: Tensor | None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(x, packed, bias, *_NO_ACTIVATION)
    return product


def quantize_rows(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return bytes, steps and lowest values, such that a row is lowest + step * bytes."""
    # Made for embedding tables, this is torch's one kernel that quantises by row in a pass.
    rows = torch.ops.quantized.embedding_bag_byte_prepack(x.contiguous())
    trailers = rows[:, -_TRAILER:].clone(memory_format=torch.contiguous_format)
    step, lowest = trailers.view(torch.float32).split(1, 1)
    return rows[:, :-_TRAILER].contiguous(), step, lowest


def pack_onednn_int8(integers: Tensor) -> object:
    typical_input = [800, integers.shape[1]]
    return torch.ops.onednn.qlinear_prepack(integers, typical_input)


def onednn_int8_linear(rows: Tensor, packed: object, scales: Tensor, zeros: Tensor) -> Tensor:
    product: Tensor = torch.ops.onednn.qlinear_pointwise(
        rows, 1.0, 0, packed, scales, zeros, None, 1.0, 0, torch.float32, *_NO_ACTIVATION
    )
    return product


def pack_fbgemm_int8(integers: Tensor, scales: Tensor, zeros: Tensor) -> object:
    quantized = torch._make_per_channel_quantized_tensor(integers, scales.double(), zeros, 0)
    return torch.ops.quantized.linear_prepack(quantized, None)


def fbgemm_int8_linear(rows: Tensor, packed: object) -> Tensor:
    product: Tensor = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32(
        rows.float(), 1.0, 0, packed
    )
    return product


def pack_convolution(weight: Tensor, groups: int, input_shape: list[int]) -> object:
    return torch.ops.mkldnn._reorder_convolution_weight(weight, *_POINTWISE, groups, input_shape)


def pointwise_convolution(x: Tensor, packed: object, bias: Tensor | None, groups: int) -> Tensor:
    product: Tensor = torch.ops.mkldnn._convolution_pointwise(
        x, packed, bias, *_POINTWISE, groups, *_NO_ACTIVATION
    )
    return product


def softmax(scores: Tensor) -> Tensor:
    """Return the softmax over the last of three axes. oneDNN's is twice as fast on a CPU."""
    if scores.requires_grad or not _has_onednn_softmax(scores.dtype):
        return scores.softmax(2)
    return _onednn_softmax(scores)


def _onednn_softmax(scores: Tensor) -> Tensor:
    return scores.to_mkldnn().softmax(2).to_dense()


@cache
def _has_onednn_softmax(dtype: torch.dtype) -> bool:
    scores = trial_input(2, 3, 5).to(dtype)
    return agrees("oneDNN softmax", lambda: _onednn_softmax(scores), scores.softmax(2))


def gelu_in_place(x: Tensor) -> Tensor:
    """Return GELU of `x`, which may be overwritten."""
    activated: Tensor = torch.ops.aten.gelu_(x) if _has_gelu_in_place() else F.gelu(x)
    return activated


@cache
def _has_gelu_in_place() -> bool:
    x = trial_input(8)
    return agrees("in-place GELU", lambda: torch.ops.aten.gelu_(x.clone()), F.gelu(x))


def scale_in_place(tensors: list[Tensor], factor: float) -> None:
    """Multiply each tensor by `factor`, with few kernel launches on a GPU."""
    if _has_foreach():
        torch._foreach_mul_(tensors, factor)
        return
    for tensor in tensors:
        tensor.mul_(factor)


@cache
def _has_foreach() -> bool:
    def doubled() -> Tensor:
        ones = torch.ones(2)
        torch._foreach_mul_([ones], 2.0)
        return ones

    return agrees("multi-tensor scaling", doubled, torch.full([2], 2.0))
