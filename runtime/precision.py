"""The fastest arithmetic on a device that is safe for a frozen model."""

import re
import warnings
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from standfirst.data.errors import StandfirstError
from standfirst.runtime.devices import has_bf16, has_int8, report_device
from standfirst.runtime.linears import (
    Bf16Linear,
    Int8Linear,
    int8_kind,
    int8_weights,
    works,
)
from standfirst.runtime.streams import in_streams


def choose_precision(wanted: str, device: torch.device, *preferred: str) -> str:
    """Return `wanted`, or for "auto" the first of `preferred` that the hardware has, else fp32."""
    if wanted == "int8" and not has_int8(device):
        raise StandfirstError("int8 precision needs an x86 CPU with AVX2 and no GPU: use auto")
    if wanted == "auto":
        precision = next((name for name in preferred if _is_fast(name, device)), "fp32")
    elif wanted == "int8" and not works(Int8Linear):
        precision = "fp32"
    else:
        precision = wanted
    report_device(device, precision)
    return precision


def _is_fast(precision: str, device: torch.device) -> bool:
    if precision == "int8":
        return has_int8(device) and works(Int8Linear)
    return has_bf16(device)


def autocast(precision: str, device: torch.device) -> torch.autocast:
    """Return the context for that precision.

    Casts are kept only in training: a CUDA graph must not hold one that is later freed.
    """
    return torch.autocast(device.type, torch.bfloat16, precision == "bf16", torch.is_grad_enabled())


def quantize_linears(
    module: nn.Module,
    precision: str,
    skip: str = "$^",
    narrow: str = "$^",
    gains: Mapping[nn.Module, Tensor] | None = None,
) -> None:
    """Store the module's linear layers in that precision, for inference under `autocast`.

    The patterns are of layers' names: those to leave alone, and those that see few tokens at once.
    `gains` has, for a layer, those of the layer norm that it reads.
    """
    device = next(module.parameters()).device
    if precision == "fp32" or (precision == "int8" and not works(Int8Linear)):
        return
    packs_bf16 = precision == "bf16" and device.type == "cpu" and has_bf16(device)
    packs_bf16 = packs_bf16 and works(Bf16Linear)

    def freeze(name: str) -> None:
        linear = module.get_submodule(name)
        assert isinstance(linear, nn.Linear)
        if precision == "int8":
            weights = int8_weights(linear, (gains or {}).get(linear))
            module.set_submodule(name, int8_layer(name, weights, narrow))
        elif packs_bf16:
            module.set_submodule(name, Bf16Linear(linear))
        else:
            # A new parameter, so that a weight tied to an embedding leaves the embedding alone.
            linear.weight = nn.Parameter(linear.weight.bfloat16(), requires_grad=False)

    linears = (name for name, child in module.named_modules() if isinstance(child, nn.Linear))
    names = [name for name in linears if not re.search(skip, name)]
    with warnings.catch_warnings(action="ignore"):  # Quantised tensors are deprecated.
        list(in_streams(freeze, names, device))


def int8_layer(name: str, weights: Mapping[str, Tensor], narrow: str = "$^") -> Int8Linear:
    """Make the quickest layer of what `int8_weights` gave. `narrow` is as in `quantize_linears`."""
    kind = int8_kind(bool(re.search(narrow, name)))
    attention_follows = re.search(r"[qkv]_proj$", name)
    halved = attention_follows and has_bf16(torch.device("cpu"))
    return kind(weights, torch.bfloat16 if halved else torch.float32)
