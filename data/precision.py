"""The device, and the fastest arithmetic on it that is safe for a frozen model."""

import ctypes
import os
import platform
import warnings

import torch
from torch import Tensor, nn

from standfirst.data.errors import StandfirstError


def best_device() -> torch.device:
    """This process's GPU; or the CPU, readied for a model."""
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    _keep_freed_memory()
    return torch.device("cpu")


def _keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the system, only to fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for option in trim_threshold, mmap_threshold:
            ctypes.CDLL(None).mallopt(option, 1 << 30)


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bf16. Emulating it is slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return _cpu_has("avx512_bf16", "amx_bf16")


def has_int8(device: torch.device) -> bool:
    return device.type == "cpu" and _cpu_has("avx2")


def choose_precision(wanted: str, device: torch.device, *preferred: str) -> str:
    """`wanted`, or for "auto" the first of `preferred` that this hardware has, or else fp32."""
    if wanted == "int8" and not has_int8(device):
        raise StandfirstError("int8 precision needs an x86 CPU with AVX2 and no GPU: use auto")
    if wanted != "auto":
        return wanted
    available = {"bf16": has_bf16(device), "int8": has_int8(device)}
    return next((name for name in preferred if available[name]), "fp32")


def autocast(precision: str, device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=precision == "bf16")


def freeze_linears(module: nn.Module, precision: str, skip: tuple[str, ...] = ()) -> None:
    """Store the module's linear layers in that precision, for inference under `autocast`."""
    for name, child in module.named_children():
        if name in skip:
            continue
        if not isinstance(child, nn.Linear):
            freeze_linears(child, precision, skip)
        elif precision == "int8":
            setattr(module, name, Int8Linear(child))
        elif precision == "bf16":
            # A new parameter, so that a weight tied to an embedding leaves the embedding alone.
            child.weight = nn.Parameter(child.weight.bfloat16(), requires_grad=False)


class Int8Linear(nn.Module):
    """A linear layer with a scale for each output channel and for each token.

    PyTorch's own dynamic quantisation has one scale for the whole batch, which is coarser and
    makes an article's result depend on its neighbours.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach()
        # Without VNNI, products are summed in pairs in 16 bits: 7-bit weights cannot overflow.
        largest = 127 if _cpu_has("avx512_vnni") else 63
        scale = weight.abs().amax(1).clamp_min(1e-12) / largest
        integers = (weight / scale[:, None]).round_().to(torch.int8)
        with warnings.catch_warnings(action="ignore"):  # pyproject.toml bounds torch for this.
            quantized = torch._make_per_channel_quantized_tensor(
                integers, scale.double(), torch.zeros(len(scale), dtype=torch.long), 0
            )
        self.packed = torch.ops.quantized.linear_prepack(quantized, None)
        self.bias = torch.zeros(len(scale)) if linear.bias is None else linear.bias.detach().clone()

    def forward(self, x: Tensor) -> Tensor:
        scale = torch.maximum(x.amax(-1, keepdim=True), -x.amin(-1, keepdim=True)).clamp_min_(1e-12)
        product = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32(
            x / scale, 1 / 127, 128, self.packed
        )
        return torch.addcmul(self.bias, product, scale, out=product)


def _cpu_has(*features: str) -> bool:
    return any(torch.cpu.get_capabilities().get(feature) for feature in features)
