"""OpenVINO, with no telemetry, and the arithmetic that it has on this CPU."""

import platform
import sys
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Graph = Any  # an `openvino.Model`
Node = Any  # an `openvino.Node`
_TRIAL_WIDTH = 64


@dataclass(frozen=True)
class Arithmetic:
    cpu: str
    has_avx512: bool
    floats: str  # "bf16" or "fp32", for the layers that are not in int8
    # 127; or 63 without VNNI, where products are summed in pairs in 16 bits and could overflow
    largest_weight: int


def can_compile() -> bool:
    """Tell whether OpenVINO is installed and the CPU is an x86."""
    return platform.machine().lower() in ("x86_64", "amd64") and find_spec("openvino") is not None


@cache
def openvino() -> Any:
    """Import OpenVINO without its telemetry, which would otherwise report the import itself.

    All that sends is in a package of its own. When that cannot be imported, OpenVINO uses a stub.
    """
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


@cache
def core() -> Any:
    return openvino().Core()


@cache
def arithmetic() -> Arithmetic:
    """Find out by trial. What OpenVINO says of the CPU ignores a limit on its instructions."""
    ops = openvino().opset13
    x = ops.parameter([1, 16, _TRIAL_WIDTH], np.float32)
    ends = constant(0), constant(255)
    integers = ops.constant(np.full((_TRIAL_WIDTH, _TRIAL_WIDTH), 127, np.int8))
    weights = ops.multiply(ops.convert(integers, "f32"), constant([[0.5]] * _TRIAL_WIDTH))
    product = ops.matmul(ops.fake_quantize(x, *ends, *ends, 256), weights, False, True)
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    trial = core().compile_model(openvino().Model([product], [x]), "CPU", options)
    sums = trial(np.full(x.shape, 255, np.float32))[0]
    has_vnni = np.allclose(sums, 255 * 127 * 0.5 * _TRIAL_WIDTH)

    kernels = (node.rt_info["primitiveType"].value for node in trial.get_runtime_model().get_ops())
    has_avx512 = any("avx512" in kernel for kernel in kernels)
    has_bf16 = "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return Arithmetic(
        cpu=core().get_property("CPU", "FULL_DEVICE_NAME"),
        has_avx512=has_avx512,
        floats="bf16" if has_bf16 and has_avx512 and has_vnni else "fp32",
        largest_weight=127 if has_vnni else 63,
    )


def precision_option() -> dict[str, Any]:
    return {"INFERENCE_PRECISION_HINT": "bf16" if arithmetic().floats == "bf16" else "f32"}


def compile_graph(graph: Graph) -> Any:
    """Compile a graph for a few calls, each on all cores."""
    return core().compile_model(graph, "CPU", precision_option() | {"ENABLE_CPU_PINNING": False})


def constant(values: ArrayLike) -> Node:
    return openvino().opset13.constant(np.asarray(values, np.float32))
