"""Every private or deprecated torch call in the project, and the trial that guards each.

A later torch may remove these calls or change their meaning. So a caller first asks `agrees` to
compare its fast path with plain torch on a small input, and takes the plain path if they differ.
"""

import ctypes
import logging
from collections.abc import Callable
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

log = logging.getLogger(__name__)
_TOLERANCE = 0.05  # relative; above the rounding of int8 and bf16
_TRAILER = 8  # bytes after a quantised row: its step and its lowest value, in fp32
_LARGEST_TRIAL = 1 << 24  # weights. A larger layer is the only one of its shape.
_POINTWISE = [0, 0], [1, 1], [1, 1]  # a convolution's padding, stride and dilation
_NO_ACTIVATION: tuple[str, list[float], str] = "none", [], ""
_GELU: tuple[str, list[float], str] = "gelu", [], "none"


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
    trailers = rows[:, -_TRAILER:].clone(memory_format=torch.contiguous_format).view(torch.float32)
    return rows[:, :-_TRAILER].contiguous(), trailers[:, :1], trailers[:, 1:]


def pack_onednn_int8(integers: Tensor) -> Tensor:
    """Put weights in oneDNN's layout.

    Its own packing takes over a second for BART-large. So it packs one trial of each shape, and
    layers fill a copy of that, if `_blocked` has proved to be the layout.
    """
    trial = _packed_trial(*integers.shape) if integers.numel() <= _LARGEST_TRIAL else None
    if trial is None:
        return _prepack(integers)
    packed, blocked = torch.clone(trial), _blocked(integers.contiguous())
    _words_of(packed).view(blocked.shape).copy_(blocked)
    return packed


def _prepack(integers: Tensor) -> Tensor:
    typical_input = [800, integers.shape[1]]
    packed: Tensor = torch.ops.onednn.qlinear_prepack(integers, typical_input)
    return packed


def _blocked(integers: Tensor) -> Tensor:
    """View weights as VNNI reads them: for each 64 outputs, four inputs' bytes of each in turn."""
    return torch.unflatten(integers.view(torch.int32), 0, (-1, 64)).mT


@cache
def _packed_trial(outputs: int, inputs: int) -> Tensor | None:
    """Return packed weights of that shape, or None if a copy's layout is not `_blocked`."""
    try:
        numbered = torch.arange(outputs * inputs // 4, dtype=torch.int32)
        integers = numbered.view(torch.int8).view(outputs, inputs)
        trial = _prepack(integers).clone()
        return trial if torch.equal(_words_of(trial), _blocked(integers).flatten()) else None
    except (AttributeError, RuntimeError, ValueError):  # The shape is odd, or torch has changed.
        return None


def _words_of(packed: Tensor) -> Tensor:
    """View a packed tensor's weights. The sums that follow them count only with a zero point."""
    memory = ctypes.c_byte * torch.ops.mkldnn._nbytes(packed)
    content = memory.from_address(torch.ops.mkldnn.data_ptr(packed))
    return torch.frombuffer(content, dtype=torch.int32, count=packed.numel() // 4)


def onednn_int8_linear(
    rows: Tensor,
    packed: object,
    scales: Tensor,
    zeros: Tensor,
    bias: Tensor | None = None,
    output: torch.dtype = torch.float32,
    gelu: bool = False,
) -> Tensor:
    product: Tensor = torch.ops.onednn.qlinear_pointwise(
        rows,
        1.0,
        0,
        packed,
        scales,
        zeros,
        bias,
        1.0,
        0,
        output,
        *(_GELU if gelu else _NO_ACTIVATION),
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


def onednn_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Attend with one head's [tokens, width], and scaled queries. The scores are never copied."""
    scores = F.linear(q.to_mkldnn(), k.to_mkldnn())
    return F.linear(scores.softmax(1), v.T.to_mkldnn()).to_dense()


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
