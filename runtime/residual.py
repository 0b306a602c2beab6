"""The frozen linear layers that read and write a pre-norm transformer's residual stream.

A few channels of such a stream are far larger than the rest, which int8 cannot bear. But once the
norms' gains are folded into the layers behind them, the stream can be rotated without changing the
network's output. Then every channel is about normally distributed, and a normalised token has a
known range. So int8 needs no calibration, and one kernel applies scales, bias and activation.
"""

import math
import warnings
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from standfirst.runtime import kernels
from standfirst.runtime.devices import has_bf16
from standfirst.runtime.linears import Bf16Linear, Int8Linear, int8_kind, int8_weights, works

Weights = dict[str, Tensor]  # of one layer, ready to be saved
_RANGE = 4.5  # standard deviations, beyond which a normalised channel is clipped
_STEP, _ZERO = _RANGE / 127, 128  # A channel is `_STEP * (byte - _ZERO)`.
_MIXED_CHANNELS = 64  # at a time, in a writer's input


def float_type(precision: str, device: torch.device) -> torch.dtype:
    """Return the type of what is not in int8, such as attention."""
    is_halved = precision == "bf16" or (precision == "int8" and has_bf16(device))
    return torch.bfloat16 if is_halved else torch.float32


@dataclass(frozen=True)
class Stream:
    """Rewrites the weights around one residual stream."""

    width: int
    precision: str
    centred: bool  # whether its norms subtract the mean, which its writers then do for them

    def written(self, vectors: Tensor) -> Tensor:
        """Return vectors [..., width] of the original stream as this one holds them."""
        vectors = vectors.detach().float()
        if self.centred:
            vectors = vectors - vectors.mean(-1, keepdim=True)
        return self._rotated(vectors)

    def read(self, norm: Any, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
        """Fold a norm into the weight [outputs, ..., width] and the bias that follow it."""
        weight = weight.detach().float()
        bias = weight.new_zeros(len(weight)) if bias is None else bias.detach().float()
        if self.centred:
            bias = bias + (weight @ norm.bias.detach().float()).view(len(weight), -1).sum(1)
        return self._rotated(weight * norm.weight.detach().float()).flatten(1), bias

    def reader(self, norm: Any, *linears: nn.Linear) -> Weights:
        """Return the weights of a `Reader` that gives the outputs of all these layers in a row."""
        weights, biases = zip(
            *(self.read(norm, linear.weight, linear.bias) for linear in linears), strict=True
        )
        return stored(torch.cat(weights), torch.cat(biases), self.precision)

    def writer(self, linear: nn.Linear) -> Weights:
        """Return the weights of a `Writer`."""
        weight = self.written(linear.weight.T).T
        bias = weight.new_zeros(self.width) if linear.bias is None else self.written(linear.bias)
        if self.precision != "int8":
            return stored(weight, bias, self.precision)
        mixer = _hadamard(math.gcd(linear.in_features, _MIXED_CHANNELS))
        mixed = weight.reshape(-1, len(mixer)) @ mixer / len(mixer)
        return stored(mixed.view(weight.shape), bias, "int8") | {"mixer": mixer}

    def _rotated(self, vectors: Tensor) -> Tensor:
        return vectors @ _rotation(self.width) if self.precision == "int8" else vectors


def stored(weight: Tensor, bias: Tensor, precision: str) -> Weights:
    """Return a layer's weights in that precision, sharing no memory with the original's."""
    if precision == "int8":
        return int8_weights(_linear(weight, bias))
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    copied = weight.to(dtype, copy=True, memory_format=torch.contiguous_format)
    return {"weight": copied, "bias": bias.to(dtype, copy=True)}


class Product:
    """A plain linear layer. `narrow` says that it often sees few tokens at once."""

    def __init__(
        self, weights: Weights, device: torch.device, dtype: torch.dtype, narrow: bool = False
    ) -> None:
        self.layer: nn.Module
        self.input_type = dtype
        if "integers" in weights:
            self.input_type = torch.float32
            with warnings.catch_warnings(action="ignore"):  # Quantised tensors are deprecated.
                self.layer = int8_kind(narrow)(weights)
            return
        linear = _linear(weights["weight"], weights["bias"]).to(device, dtype)
        packs = device.type == "cpu" and dtype == torch.bfloat16 and has_bf16(device)
        self.layer = Bf16Linear(linear) if packs and works(Bf16Linear) else linear

    def __call__(self, x: Tensor) -> Tensor:
        product: Tensor = self.layer(x.to(self.input_type))
        return product


class Writer(Product):
    """A layer whose output is added to the stream.

    Its input cannot be rotated beforehand, so in int8 neighbouring channels are mixed as it runs.
    """

    def __init__(
        self, weights: Weights, device: torch.device, dtype: torch.dtype, narrow: bool = False
    ) -> None:
        super().__init__(weights, device, dtype, narrow)
        self.mixer = weights["mixer"].to(dtype, copy=True) if "mixer" in weights else None

    def add(self, stream: Tensor, x: Tensor) -> None:
        if self.mixer is not None:
            x = (x.to(self.mixer.dtype).reshape(-1, len(self.mixer)) @ self.mixer).view(x.shape)
        stream += self(x)


class Reader:
    """A norm and the layers behind it, perhaps with GELU after them."""

    def __init__(self, product: Product, epsilon: float, output: torch.dtype, gelu: bool) -> None:
        self.product, self.epsilon, self.output, self.gelu = product, epsilon, output, gelu
        self.fused = None
        if type(product.layer) is Int8Linear and _has_fused_kernel():
            self.fused = _FusedInt8(product.layer)

    def __call__(self, stream: Tensor) -> Tensor:
        if self.fused:
            return self.fused(stream, self.epsilon, self.output, self.gelu)
        product = self.product(F.rms_norm(stream, stream.shape[1:], eps=self.epsilon))
        return (F.gelu(product, approximate="tanh") if self.gelu else product).to(self.output)


class _FusedInt8:
    """An int8 layer whose input is normalised, so that one range serves every token."""

    def __init__(self, layer: Int8Linear) -> None:
        self.layer = layer
        self.scales = layer.scales * _STEP
        self.bias = layer.bias - layer.row_sums * (_STEP * _ZERO)
        self.offset = torch.tensor(_ZERO + 0.5)  # Conversion to bytes rounds down.

    def __call__(self, stream: Tensor, epsilon: float, output: torch.dtype, gelu: bool) -> Tensor:
        lengths = torch.linalg.vector_norm(stream, dim=1, keepdim=True)
        factors = lengths.square_().div_(stream.shape[1]).add_(epsilon).rsqrt_().div_(_STEP)
        rows = (stream * factors).add_(self.offset).clamp_(0, 255).to(torch.uint8)
        weights = self.layer.packed, self.scales, self.layer.zeros, self.bias
        return kernels.onednn_int8_linear(rows, *weights, output, gelu)


@cache
def _has_fused_kernel() -> bool:
    linear = _linear(kernels.trial_input(16, 32), kernels.trial_input(16))
    x, output = kernels.trial_input(3, 32), float_type("int8", torch.device("cpu"))
    return kernels.agrees(
        "fused int8 kernel",
        lambda: _FusedInt8(Int8Linear(linear))(x, 0, output, gelu=True),
        F.gelu(linear(F.rms_norm(x, [32]))),
    )


def _linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    linear = nn.Linear(weight.shape[1], len(weight), device="meta")
    linear.weight = nn.Parameter(weight, requires_grad=False)
    linear.bias = nn.Parameter(bias, requires_grad=False)
    return linear


@cache
def _rotation(width: int) -> Tensor:
    rotation: Tensor = torch.linalg.qr(kernels.trial_input(width, width)).Q
    return rotation


def _hadamard(size: int) -> Tensor:
    """Return a symmetric matrix of 1 and -1 with orthogonal rows. `size` is a power of two."""
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
    return matrix
