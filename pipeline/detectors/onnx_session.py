"""ONNX Runtime sessions that keep to their worker's share of the cores."""

import os
from pathlib import Path
from typing import Any

from standfirst.data.errors import one_line
from standfirst.runtime.weights import ModelUnavailable


def open_session(path: Path) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS") or 0)
    # Sessions take turns, and one that spins while it waits holds up the next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    available = onnxruntime.get_available_providers()
    providers = [p for p in ("CUDAExecutionProvider", "CPUExecutionProvider") if p in available]
    try:
        return onnxruntime.InferenceSession(path, options, providers)
    except Exception as error:  # Its exceptions share no base class of their own.
        raise ModelUnavailable(f"cannot load {path}: {one_line(error)}") from None
