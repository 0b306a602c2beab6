"""ONNX Runtime sessions that keep to their worker's GPU, or to its share of the cores."""

import logging
import os
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from standfirst.data.errors import one_line
from standfirst.runtime.weights import ModelUnavailable

log = logging.getLogger(__name__)
_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


@cache
def has_gpu_build() -> bool:
    """Tell whether ONNX Runtime can use GPUs, so that its stages want a process for each."""
    return any(True for _ in metadata.distributions(name="onnxruntime-gpu"))


def open_session(path: Path) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS") or 0)
    # Sessions take turns, and one that spins while it waits holds up the next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    gpu = int(os.environ.get("LOCAL_RANK", 0))
    providers: list[Any] = [_CPU]
    if _CUDA in onnxruntime.get_available_providers():
        providers.insert(0, (_CUDA, {"device_id": gpu}))
    try:
        session = onnxruntime.InferenceSession(path, options, providers)
    except Exception as error:  # Its exceptions share no base class of their own.
        raise ModelUnavailable(f"cannot load {path}: {one_line(error)}") from None
    _report(f"cuda:{gpu}" if _CUDA in session.get_providers() else "the CPU")
    return session


@cache
def _report(device: str) -> None:
    log.info(f"running ONNX models on {device} in fp32")
