"""A few queries' attention over one article, which a decoder repeats at every step."""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from standfirst.runtime import kernels
from standfirst.runtime.attention import scaled
from standfirst.runtime.devices import has_bf16, has_int8

_BLOCK = 32  # positions, to which the kernels want a head's rounded up


class PlainSource:
    """Keys, values, scaled queries and the result are all [tokens, heads, head width]."""

    def __init__(self, keys: Tensor, values: Tensor, queries: int) -> None:
        self.keys = keys.permute(1, 2, 0).contiguous()
        self.values = values.transpose(0, 1).contiguous()

    def __call__(self, q: Tensor) -> Tensor:
        return ((q.transpose(0, 1) @ self.keys).softmax(2) @ self.values).transpose(0, 1)


class PackedSource:
    """The same products, as the weights of two convolutions with a group a head. That is the one
    batched product whose operand oneDNN packs ahead, and so it runs at the speed of memory."""

    def __init__(self, keys: Tensor, values: Tensor, queries: int) -> None:
        length, self.heads, width = keys.shape
        room = length + -length % _BLOCK
        keys, values = (F.pad(x, (0, 0, 0, 0, 0, room - length)) for x in (keys, values))
        self.mask = F.pad(keys.new_zeros(self.heads, length), (0, room - length), value=-torch.inf)
        self.keys = self._pack(keys.transpose(0, 1).reshape(-1, width), queries)
        self.values = self._pack(values.flatten(1).T.contiguous(), queries)

    def __call__(self, q: Tensor) -> Tensor:
        scores = self._multiply(q, self.keys, self.mask.view(-1))
        return self._multiply(scores.softmax(2), self.values, None)

    def _pack(self, weights: Tensor, queries: int) -> object:
        shape = [1, self.heads * weights.shape[1], 1, queries]
        return kernels.pack_convolution(weights[..., None, None], self.heads, shape)

    def _multiply(self, x: Tensor, weights: object, bias: Tensor | None) -> Tensor:
        image = x.view(1, 1, len(x), -1).permute(0, 3, 1, 2)  # a pixel a query, channels last
        product = kernels.pointwise_convolution(image, weights, bias, self.heads)
        return product.permute(0, 2, 3, 1).view(len(x), self.heads, -1)


Source = PlainSource | PackedSource


def source_for(keys: Tensor, values: Tensor, queries: int) -> Source:
    """Prepare an article's keys and values for steps of so many queries."""
    native = has_bf16(keys.device) if keys.dtype == torch.bfloat16 else has_int8(keys.device)
    if native and keys.is_cpu and _packing_works(keys.dtype):
        return PackedSource(keys, values, queries)
    return PlainSource(keys, values, queries)


@cache
def _packing_works(dtype: torch.dtype) -> bool:
    keys, values = kernels.trial_input(2, 5, 2, 8).to(dtype)
    q = scaled(kernels.trial_input(3, 2, 8)).to(dtype)
    plain = PlainSource(keys, values, len(q))(q)
    return kernels.agrees("packed attention", lambda: PackedSource(keys, values, len(q))(q), plain)
