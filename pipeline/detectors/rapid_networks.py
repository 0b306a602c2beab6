"""RapidOCR's two networks: compiled on a CPU with AVX-512, and otherwise on ONNX Runtime."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from importlib.resources import files
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from standfirst.pipeline.calibration import text_lines
from standfirst.pipeline.detectors.detector import Pixels
from standfirst.pipeline.detectors.onnx_session import open_session
from standfirst.runtime.compiled.engine import Graph, Node, arithmetic, constant, core, openvino
from standfirst.runtime.compiled.network import CompiledNetwork, Details
from standfirst.runtime.compiled.quantization import (
    pointwise_layers,
    quantize,
    weighted_layers,
    weights_of,
)

LINE_HEIGHT = 48
_EXPORT_VERSION = 2  # Raise it when the same weights give another graph.
_HALF_RANGE = 127.5  # The networks read values from -1 to 1.
_SAMPLE_LINES, _SAMPLE_WIDTH = 48, 320
_NARROWEST_INT8 = 96  # channels; narrower layers cost little


@dataclass(frozen=True)
class Networks:
    detect: Callable[[Pixels], NDArray[np.float32]]  # gives [1, 1, height, width]
    recognise: Callable[[Pixels], NDArray[np.float32]]  # gives [1, steps, letters]
    recognise_quickly: Callable[
        [Pixels], NDArray[np.float32]
    ]  # the same in int8, where there is one
    alphabet: str  # a letter a line, without the blank before them and the space after


def onnx_networks() -> Networks:
    detector, recogniser = open_session(_model("det")), open_session(_model("rec"))

    def run(session: Any, pixels: Pixels) -> NDArray[np.float32]:
        batch = cv2.dnn.blobFromImage(pixels, 1 / _HALF_RANGE, mean=[_HALF_RANGE] * 3, swapRB=True)
        return np.asarray(session.run(None, {"x": batch})[0])

    alphabet = recogniser.get_modelmeta().custom_metadata_map["character"]
    recognise = partial(run, recogniser)
    return Networks(partial(run, detector), recognise, recognise, alphabet)


def compiled_networks() -> Networks:
    key = _EXPORT_VERSION, metadata.version("rapidocr")
    detector = CompiledNetwork("text-finding", key, _build_detector)
    recogniser = CompiledNetwork("text-reading", key, _build_recogniser)
    quick_recogniser = CompiledNetwork("quick-text-reading", key, _build_quick_recogniser)
    return Networks(
        detect=lambda image: detector(image[None]),
        recognise=lambda line: recogniser(line[None]),
        recognise_quickly=lambda line: quick_recogniser(line[None]),
        alphabet=recogniser.details["alphabet"],
    )


def _model(task: str) -> Path:
    return next(Path(str(files("rapidocr")), "models").glob(f"*_{task}_*.onnx"))


def _build_detector() -> tuple[Graph, Details]:
    """Build the detector in floats. In int8 it is hardly faster, and its boxes shift."""
    graph = _with_quick_head(core().read_model(_model("det")))
    return _reading_bytes(graph, height=-1), {"precision": arithmetic().floats}


def _build_recogniser() -> tuple[Graph, Details]:
    graph = core().read_model(_model("rec"))
    alphabet = graph.get_rt_info(["framework", "character"]).astype(str)
    details = {"precision": arithmetic().floats, "alphabet": alphabet}
    return _reading_bytes(graph, LINE_HEIGHT), details


def _build_quick_recogniser() -> tuple[Graph, Details]:
    graph, _ = _build_recogniser()
    layers = [layer for layer in pointwise_layers(graph) if _is_mixing(layer)]
    lines = (line.resize((_SAMPLE_WIDTH, LINE_HEIGHT)) for line in text_lines(_SAMPLE_LINES))
    quantize(graph, layers, (np.array(line)[None] for line in lines))
    return graph, {"precision": "int8"}


def _is_mixing(layer: Node) -> bool:
    """Tell whether a pointwise layer is one of the wide ones that take most of the time."""
    narrow, wide = sorted(weights_of(layer).shape[:2])
    return bool(narrow >= _NARROWEST_INT8 and wide <= 2 * narrow)


def _reading_bytes(graph: Graph, height: int) -> Graph:
    """Let the graph take RGB bytes as they lie, in [1, height, width, 3]."""
    ov = openvino()
    graph.reshape([1, 3, height, -1])
    builder = ov.preprocess.PrePostProcessor(graph)
    builder.input().model().set_layout(ov.Layout("NCHW"))
    builder.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps = builder.input().preprocess()
    steps.convert_element_type(ov.Type.f32).mean(_HALF_RANGE).scale(_HALF_RANGE)
    first = weighted_layers(graph, "Convolution")[0]  # It was trained on BGR.
    first.input(1).replace_source_output(constant(weights_of(first)[:, ::-1].copy()).output(0))
    return builder.build()


def _with_quick_head(graph: Graph) -> Graph:
    """Replace the two layers that each double the map's sides by equal ones that are quicker.

    Each turns a pixel into four by itself. So both can be pointwise convolutions on the small map,
    whose 16 channels are then laid out as 4 by 4 pixels.
    """
    ops = openvino().opset13
    first, second = weighted_layers(graph, "ConvolutionBackpropData")
    # A layer's weights are [inputs, outputs, 2, 2].
    spread = np.einsum("ioyx->yxoi", weights_of(first)).reshape(-1, len(weights_of(first)))
    same = np.eye(2)
    gather = np.einsum("iyx,Ya,Xb->YyXxabi", weights_of(second)[:, 0], same, same).reshape(16, -1)
    hidden = ops.relu(_pointwise(first.input_value(0), spread, np.tile(_bias(first), 4)))
    heat = ops.sigmoid(_pointwise(hidden, gather, np.tile(_bias(second), 16)))
    laid_out = ops.depth_to_space(heat, "blocks_first", 4)
    return openvino().Model([laid_out], graph.get_parameters())


def _pointwise(x: Any, weights: NDArray[Any], bias: NDArray[Any]) -> Node:
    ops = openvino().opset13
    product = ops.convolution(x, constant(weights[..., None, None]), [1, 1], [0, 0], [0, 0], [1, 1])
    return ops.add(product, constant(bias[None, :, None, None]))


def _bias(layer: Node) -> NDArray[np.float32]:
    """Return the constant of the first addition after a layer."""
    while layer.get_type_name() != "Add":
        (reader,) = layer.output(0).get_target_inputs()
        layer = reader.get_node()
    return weights_of(layer).ravel()
