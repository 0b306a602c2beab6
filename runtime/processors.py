"""How many cores and GPUs this process may use, told without importing torch where possible."""

import os
import sys
from pathlib import Path

_GPU_DRIVERS = "/dev/nvidiactl", "/dev/kfd", "/dev/dxg", "/dev/nvmap"  # NVIDIA, AMD, WSL, Jetson


def core_count() -> int:
    """Return the cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_count() -> int:
    """Return this process's share of the cores: fewer if `OMP_NUM_THREADS` is, as in a worker."""
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    if wanted.isdecimal() and int(wanted) > 0:
        return min(int(wanted), core_count())
    return core_count()


def gpu_count() -> int:
    """Return the GPUs that torch sees. Importing it takes seconds, so look for a driver first."""
    if sys.platform == "linux" and not any(Path(driver).exists() for driver in _GPU_DRIVERS):
        return 0
    import torch

    return torch.cuda.device_count()
