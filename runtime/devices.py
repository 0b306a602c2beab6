"""The device that a model runs on, and what it can do."""

import os

import torch
from torch import Tensor

from standfirst.runtime.memory import keep_freed_memory


def best_device() -> torch.device:
    """This process's GPU; or the CPU, readied for a model."""
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    keep_freed_memory()
    return torch.device("cpu")


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bf16. Emulating it is slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return cpu_has("avx512_bf16", "amx_bf16")


def has_int8(device: torch.device) -> bool:
    return device.type == "cpu" and cpu_has("avx2")


def on_device(tensor: Tensor, device: torch.device) -> Tensor:
    """From pinned memory, the copy to a GPU does not hold up the code that queues its work."""
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def cpu_has(*features: str) -> bool:
    return any(torch.cpu.get_capabilities().get(feature) for feature in features)
