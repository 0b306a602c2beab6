"""The device that a model runs on, and what it can do."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor

from standfirst.data.errors import StandfirstError, one_line
from standfirst.runtime.memory import keep_freed_memory

log = logging.getLogger(__name__)
_USABLE_SHARE = 0.7  # of a GPU's free memory; the rest is for workspaces and fragmentation


def best_device() -> torch.device:
    """Return this process's GPU, or else the CPU, readied for a model."""
    if not torch.cuda.is_available():
        _warn_of_unusable_gpu()
        keep_freed_memory()
        return torch.device("cpu")
    if "LOCAL_RANK" in os.environ:  # Otherwise every worker would also hold memory on GPU 0.
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    return torch.device("cuda", torch.cuda.current_device())


@cache
def _warn_of_unusable_gpu() -> None:
    """Say why torch cannot use a GPU that the driver lists: most often the driver is too old."""
    if torch.cuda.device_count():
        try:
            torch.cuda.init()
        except RuntimeError as error:
            log.warning(f"torch cannot use this machine's GPU: {one_line(error)}")


@cache
def report_device(device: torch.device, precision: str) -> None:
    """Log where a model runs and in which precision, once for each such pair."""
    if device.type == "cuda":
        log.info(f"running on {device} ({torch.cuda.get_device_name(device)}) in {precision}")
    else:
        log.info(f"running on the CPU in {precision}")


def batch_that_fits(device: torch.device, bytes_each: int, most: int) -> int:
    """Return how many items a GPU's free memory holds, from 1 to `most`; on a CPU, `most`.

    Call it once the model is on the device.
    """
    if device.type != "cuda":
        return most
    free, _ = torch.cuda.mem_get_info(device)
    reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return max(1, min(most, int(_USABLE_SHARE * (free + reusable) / bytes_each)))


@contextmanager
def if_out_of_memory(advice: str) -> Iterator[None]:
    """Turn a full GPU into a one-line error with `advice`, such as "lower decode.batch_size"."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise StandfirstError(
            f"the GPU ran out of memory, and what was done is kept: {advice}"
        ) from None


def has_bf16(device: torch.device) -> bool:
    """Tell whether the hardware multiplies in bf16. Emulating it is slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return cpu_has("avx512_bf16", "amx_bf16")


def has_int8(device: torch.device) -> bool:
    return device.type == "cpu" and cpu_has("avx2")


def on_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy a tensor to a GPU from pinned memory, so that the code that queues work goes on."""
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def cpu_has(*features: str) -> bool:
    """Tell whether the CPU has any of these. An older torch cannot tell, and gets plain fp32."""
    capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    return any(capabilities.get(feature) for feature in features)
