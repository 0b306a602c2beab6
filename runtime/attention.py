"""Attention within a sequence, by the quickest kernels that the hardware has."""

import torch
import torch.nn.functional as F
from torch import Tensor

from standfirst.runtime.devices import cpu_has

_SCORES_AT_ONCE = 1 << 20  # so that they stay in a core's cache


def attend(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    """All are [tokens, heads, head width]. It has no dropout, which no fused CPU kernel has."""
    q, k, v = (x.transpose(0, 1) for x in (q, k, v))
    if causal or not _products_are_quicker(q):
        fused = F.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=causal)
        return fused[0].transpose(0, 1)
    heads = max(1, _SCORES_AT_ONCE // (q.shape[1] * k.shape[1]))
    groups = (x.contiguous().split(heads) for x in (q * q.shape[2] ** -0.5, k, v))
    outputs = [(_softmax(q @ k.mT) @ v).transpose(0, 1) for q, k, v in zip(*groups, strict=True)]
    return torch.cat(outputs, 1)


def _softmax(scores: Tensor) -> Tensor:
    """oneDNN's is twice as fast as PyTorch's, but has no gradient."""
    return scores.softmax(2) if scores.requires_grad else scores.to_mkldnn().softmax(2).to_dense()


def _products_are_quicker(q: Tensor) -> bool:
    """Without AMX, PyTorch's fused kernel is no faster in bf16 than in fp32."""
    return (
        q.is_cpu
        and q.dtype == torch.bfloat16
        and cpu_has("avx512_bf16")
        and not cpu_has("amx_bf16")
    )
