"""Attention within sequences, by the quickest kernels that the hardware has."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import cache, lru_cache
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from standfirst.runtime import kernels
from standfirst.runtime.devices import cpu_has, on_device

_SCORES_AT_ONCE = 1 << 20  # so that they stay in a core's cache
_FEW_HEADS = 4  # If no more fit, a head is worth its own calls.
_LENGTH_STEP = 128  # cuDNN makes a plan for each longest length, so it is told few of them.
_WITHOUT_CUDNN = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def scaled(queries: Tensor) -> Tensor:
    """Divide queries by the root of their head width, which is their last axis."""
    result: Tensor = queries * queries.shape[-1] ** -0.5
    return result


def attend(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    """Attend within one sequence of [tokens, heads, head width].

    It has no dropout, which no fused CPU kernel has.
    """
    q, k, v = (x.transpose(0, 1) for x in (q, k, v))
    if causal or not _products_are_quicker(q):
        fused = F.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=causal)
        return fused[0].transpose(0, 1)
    heads = max(1, _SCORES_AT_ONCE // (q.shape[1] * k.shape[1]))
    if heads <= _FEW_HEADS and not torch.is_grad_enabled() and _has_onednn_attention():
        return torch.stack(list(map(kernels.onednn_attention, scaled(q), k, v)), 1)
    groups = zip(*(x.contiguous().split(heads) for x in (scaled(q), k, v)), strict=True)
    return torch.cat([(kernels.softmax(q @ k.mT) @ v).transpose(0, 1) for q, k, v in groups], 1)


def attend_packed(
    q: Tensor, k: Tensor, v: Tensor, queries: Sequence[int], keys: Sequence[int], causal: bool
) -> Tensor:
    """Attend within each of several sequences, which have so many `queries` and `keys`."""
    if q.is_cuda and q.dtype == torch.bfloat16 and _has_varlen(q.device, q.shape[2]):
        return attend_varlen(q, k, v, queries, keys, causal)
    return _attend_each(q, k, v, queries, keys, causal)


def attend_varlen(
    q: Tensor, k: Tensor, v: Tensor, queries: Sequence[int], keys: Sequence[int], causal: bool
) -> Tensor:
    """Attend within all the sequences in one call of torch's variable-length GPU kernel."""
    from torch.nn.attention.varlen import varlen_attn

    starts = _starts(tuple(queries), q.device), _starts(tuple(keys), q.device)
    longest = _bound(queries), _bound(keys)
    attended = varlen_attn(q, k, v, *starts, *longest, window_size=(-1, 0 if causal else -1))
    assert isinstance(attended, Tensor)
    return attended


def _attend_each(
    q: Tensor, k: Tensor, v: Tensor, queries: Sequence[int], keys: Sequence[int], causal: bool
) -> Tensor:
    sequences = zip(q.split(queries), k.split(keys), v.split(keys), strict=True)
    with sdpa_kernel(_WITHOUT_CUDNN) if q.is_cuda else nullcontext():
        return torch.cat([attend(*sequence, causal) for sequence in sequences])


@cache
def _has_varlen(device: torch.device, head_width: int) -> bool:
    """Try the kernel, which is recent in torch, and needs an Ampere GPU or a later one."""
    lengths = [150, 7]
    x = kernels.trial_input(sum(lengths), 2, head_width).to(device, torch.bfloat16)
    arguments = x, x.flip(0), x.flip(1), lengths, lengths
    return kernels.agrees(
        "variable-length attention",
        lambda: torch.cat([attend_varlen(*arguments, causal) for causal in (False, True)]),
        torch.cat([_attend_each(*arguments, causal) for causal in (False, True)]),
    )


@cache
def _has_onednn_attention() -> bool:
    q, k, v = kernels.trial_input(3, 5, 8).bfloat16()
    plain = (q @ k.T).softmax(1) @ v
    return kernels.agrees("oneDNN attention", lambda: kernels.onednn_attention(q, k, v), plain)


@lru_cache(maxsize=8)  # Every layer asks for the same ones.
def _starts(lengths: tuple[int, ...], device: torch.device) -> Tensor:
    with torch.inference_mode(False):  # Training may be the next to use the cached tensor.
        return on_device(torch.tensor([0, *accumulate(lengths)], dtype=torch.int32), device)


def _bound(lengths: Sequence[int]) -> int:
    longest = max(lengths)
    return longest + -longest % _LENGTH_STEP


def _products_are_quicker(q: Tensor) -> bool:
    """Tell whether plain products beat the fused kernel, which needs AMX to gain by bf16."""
    return (
        q.is_cpu
        and q.dtype == torch.bfloat16
        and cpu_has("avx512_bf16")
        and not cpu_has("amx_bf16")
    )
