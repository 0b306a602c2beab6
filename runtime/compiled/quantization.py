"""Static int8 for a graph's pointwise convolutions, after SmoothQuant.

A layer's input gets one fixed range, so that the layer before it writes bytes directly. A few of
its channels are far larger than the rest and would stretch that range: they are divided down, and
the weights that read them are multiplied up.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from standfirst.runtime.compiled.engine import (
    Graph,
    Node,
    arithmetic,
    compile_graph,
    constant,
    openvino,
)

Floats = NDArray[np.float32]
# Only the largest channels are divided down. One that the samples leave quiet may be loud in
# another input, so it keeps the range of this quantile.
_ORDINARY_CHANNELS = 0.9
_MIGRATION = 0.75  # SmoothQuant's alpha: the share of the inputs' spread that the weights take on


@dataclass(frozen=True)
class _Channels:
    """What the samples showed in each channel of a layer's input."""

    lowest: Floats
    highest: Floats
    mean: Floats


def weighted_layers(graph: Graph, kind: str) -> list[Node]:
    """List the nodes of that kind, such as "Convolution", whose second input is a constant."""
    nodes = (node for node in graph.get_ordered_ops() if node.get_type_name() == kind)
    return [node for node in nodes if _source(node, 1).get_type_name() == "Constant"]


def pointwise_layers(graph: Graph) -> list[Node]:
    convolutions = weighted_layers(graph, "Convolution")
    return [layer for layer in convolutions if weights_of(layer).shape[2:] == (1, 1)]


def weights_of(layer: Node) -> Floats:
    weights: Floats = _source(layer, 1).data
    return weights


def quantize(graph: Graph, layers: list[Node], samples: Iterable[NDArray[Any]]) -> None:
    """Put these pointwise layers in int8, with the ranges that they see on `samples`."""
    by_input = defaultdict(list)  # Queries, keys and values share theirs.
    for layer in layers:
        by_input[_source(layer, 0).get_name()].append(layer)
    groups = list(by_input.values())
    seen = _observe(graph, [group[0] for group in groups], samples)
    for group, channels in zip(groups, seen, strict=True):
        divisors = _smoothing(channels, np.concatenate([_matrix(layer) for layer in group]))
        _quantize_input(group, channels, divisors)
        for layer in group:
            _quantize_weights(layer, divisors, channels.mean)
    graph.validate_nodes_and_infer_types()


def _observe(graph: Graph, layers: list[Node], samples: Iterable[NDArray[Any]]) -> list[_Channels]:
    ops = openvino().opset13
    statistics = []
    for layer in layers:
        for reduce in ops.reduce_min, ops.reduce_max, ops.reduce_mean:
            statistics.append(reduce(layer.input_value(0), np.array([0, 2, 3])))
    observer = compile_graph(openvino().Model(statistics, graph.get_parameters()))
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
    divisors: Floats = inputs**_MIGRATION / columns ** (1 - _MIGRATION)
    return divisors


def _quantize_input(group: list[Node], channels: _Channels, divisors: Floats) -> None:
    ops = openvino().opset13
    lowest = min(0, (channels.lowest / divisors).min())
    highest = max(1e-6, (channels.highest / divisors).max())
    step = (highest - lowest) / 255
    zero = np.ceil(-lowest / step)  # Zero, the commonest value, must be one of the 256.
    ends = constant(-zero * step), constant((255 - zero) * step)

    readers, factors = group, (1 / divisors)[None, :, None, None]
    if _source(group[0], 0).get_type_name() == "Transpose":
        # Tokens are quantised before they are laid out as an image, which then moves no bytes.
        readers, factors = [_source(group[0], 0)], 1 / divisors
        if _source(readers[0], 0).get_type_name() == "Unsqueeze":
            readers = [_source(readers[0], 0)]
    smoothed = ops.multiply(readers[0].input_value(0), constant(factors))
    quantized = ops.fake_quantize(smoothed, *ends, *ends, 256)
    for reader in readers:
        reader.input(0).replace_source_output(quantized.output(0))


def _quantize_weights(layer: Node, divisors: Floats, mean_input: Floats) -> None:
    """Round the weights with a scale for each output, and add back the mean error that it makes."""
    ops = openvino().opset13
    smoothed = _matrix(layer) * divisors
    scales = np.abs(smoothed).max(1, keepdims=True).clip(1e-12) / arithmetic().largest_weight
    integers = np.rint(smoothed / scales)
    stored = ops.constant(integers.astype(np.int8)[..., None, None])
    by_output = constant(scales[..., None, None])
    restored = ops.multiply(ops.convert(stored, "f32"), by_output)
    layer.input(1).replace_source_output(restored.output(0))

    mean_error = (smoothed - integers * scales) @ (mean_input / divisors)
    readers = layer.output(0).get_target_inputs()
    corrected = ops.add(layer, constant(mean_error[None, :, None, None]))
    for reader in readers:
        reader.replace_source_output(corrected.output(0))


def _source(node: Node, index: int) -> Node:
    return node.input_value(index).get_node()


def _matrix(layer: Node) -> Floats:
    """Return the weights as [outputs, inputs]."""
    return weights_of(layer)[:, :, 0, 0]
