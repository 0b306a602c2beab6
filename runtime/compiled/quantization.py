"""Static int8 for a graph's linear layers and pointwise convolutions, after SmoothQuant.

A layer's input gets one fixed range, so that the layer before it writes bytes directly. A few of
its channels are far larger than the rest and would stretch that range: they are divided down, and
the weights that read them are multiplied up.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from standfirst.runtime.compiled.network import Graph, core, has_bf16, openvino

Node = Any  # an `openvino.Node`
Floats = NDArray[np.float32]
# Only the largest channels are divided down. One that the samples leave quiet may be loud in
# another input, so it keeps the range of this quantile.
_ORDINARY_CHANNELS = 0.9
_INPUT_POWER, _WEIGHT_POWER = 0.75, 0.5  # SmoothQuant's are both 0.5.


@dataclass(frozen=True)
class _Channels:
    """What the samples showed in each channel of a layer's input."""

    lowest: Floats
    highest: Floats
    mean: Floats


def weighted_layers(graph: Graph, kind: str) -> list[Node]:
    """List the nodes of that kind, such as "MatMul", whose second input is a constant."""
    nodes = (node for node in graph.get_ordered_ops() if node.get_type_name() == kind)
    return [node for node in nodes if _source(node, 1).get_type_name() == "Constant"]


def weights_of(layer: Node) -> Floats:
    weights: Floats = _source(layer, 1).data
    return weights


def constant(values: ArrayLike) -> Node:
    return openvino().opset13.constant(np.asarray(values, np.float32))


def quantize(graph: Graph, layers: list[Node], samples: Iterable[NDArray[Any]]) -> None:
    """Put these layers of the graph in int8, with the ranges that they see on `samples`.

    A layer is a MatMul of [batch, tokens, inputs] with weights of [outputs, inputs], or a
    Convolution with weights of [outputs, inputs, 1, 1].
    """
    by_input = defaultdict(list)  # Queries, keys and values share theirs.
    for layer in layers:
        by_input[_source(layer, 0).get_name()].append(layer)
    groups = list(by_input.values())
    seen = _observe(graph, [group[0] for group in groups], samples)
    for group, channels in zip(groups, seen, strict=True):
        divisors = _smoothing(channels, np.concatenate([_matrix(layer) for layer in group]))
        quantized = _quantize_input(group[0], channels, divisors)
        for layer in group:
            layer.input(0).replace_source_output(quantized.output(0))
            _quantize_weights(layer, divisors, channels.mean)
    graph.validate_nodes_and_infer_types()


def _observe(graph: Graph, layers: list[Node], samples: Iterable[NDArray[Any]]) -> list[_Channels]:
    ops = openvino().opset13
    statistics = []
    for layer in layers:
        other_axes = np.flatnonzero(np.array(_channel_shape(layer)) == 1)
        for reduce in ops.reduce_min, ops.reduce_max, ops.reduce_mean:
            statistics.append(reduce(layer.input_value(0), other_axes))
    observer = core().compile_model(openvino().Model(statistics, graph.get_parameters()), "CPU")
    by_sample = [observer(sample).to_tuple() for sample in samples]
    stacked = [np.stack(values) for values in zip(*by_sample, strict=True)]
    return [
        _Channels(lowest.min(0), highest.max(0), means.mean(0))
        for lowest, highest, means in zip(stacked[::3], stacked[1::3], stacked[2::3], strict=True)
    ]


def _smoothing(channels: _Channels, weights: Floats) -> Floats:
    """Return what each channel of the input is divided by."""
    inputs = np.maximum(-channels.lowest, channels.highest)
    inputs = inputs.clip(max(np.quantile(inputs, _ORDINARY_CHANNELS), 1e-6))
    columns = np.abs(weights).max(0)
    columns = columns.clip(max(columns.max() / 100, 1e-6))
    divisors: Floats = inputs**_INPUT_POWER / columns**_WEIGHT_POWER
    return divisors


def _quantize_input(layer: Node, channels: _Channels, divisors: Floats) -> Node:
    ops = openvino().opset13
    lowest = min(0, (channels.lowest / divisors).min())
    highest = max(1e-6, (channels.highest / divisors).max())
    step = (highest - lowest) / 255
    zero = np.ceil(-lowest / step)  # Zero, the commonest value, must be one of the 256.
    ends = constant(-zero * step), constant((255 - zero) * step)
    factors = constant(np.reshape(1 / divisors, _channel_shape(layer)))
    return ops.fake_quantize(ops.multiply(layer.input_value(0), factors), *ends, *ends, 256)


def _quantize_weights(layer: Node, divisors: Floats, mean_input: Floats) -> None:
    """Round the weights with a scale for each output, and add back the mean error that it makes."""
    ops = openvino().opset13
    shape, smoothed = weights_of(layer).shape, _matrix(layer) * divisors
    # Without VNNI, which every CPU with bf16 has, products are summed in pairs in 16 bits.
    # 7-bit weights cannot overflow there.
    scales = np.abs(smoothed).max(1, keepdims=True).clip(1e-12) / (127 if has_bf16() else 63)
    integers = np.rint(smoothed / scales)
    stored = ops.constant(integers.astype(np.int8).reshape(shape))
    by_output = constant(scales.reshape(-1, *[1] * (len(shape) - 1)))
    restored = ops.multiply(ops.convert(stored, "f32"), by_output)
    layer.input(1).replace_source_output(restored.output(0))

    mean_error = (smoothed - integers * scales) @ (mean_input / divisors)
    readers = layer.output(0).get_target_inputs()
    corrected = ops.add(layer, constant(mean_error.reshape(_channel_shape(layer))))
    for reader in readers:
        reader.replace_source_output(corrected.output(0))


def _source(node: Node, index: int) -> Node:
    return node.input_value(index).get_node()


def _matrix(layer: Node) -> Floats:
    """Return the weights as [outputs, inputs]."""
    weights = weights_of(layer)
    return weights.reshape(weights.shape[:2])


def _channel_shape(layer: Node) -> tuple[int, ...]:
    """Return the shape in which a value for each channel broadcasts over the layer's input."""
    return (1, 1, -1) if layer.get_type_name() == "MatMul" else (1, -1, 1, 1)
