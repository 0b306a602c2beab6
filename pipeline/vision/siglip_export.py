"""Exporting transformers' SigLIP to OpenVINO, and quantising it on the sample corpus."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from standfirst.data.batches import batched
from standfirst.pipeline.calibration import sample_photos, sample_sentences, screens
from standfirst.pipeline.vision.siglip_inputs import IMAGES_AT_ONCE, TEXTS_AT_ONCE, tokenizer
from standfirst.pipeline.vision.towers import ProbeAttention, cell_means, patch_map
from standfirst.runtime.compiled.engine import Graph, arithmetic, compile_graph, constant, openvino
from standfirst.runtime.compiled.network import Details
from standfirst.runtime.compiled.quantization import pointwise_layers, quantize
from standfirst.runtime.weights import load_image_processor, load_pretrained

log = logging.getLogger(__name__)
_LEAST_COSINE = 0.98  # of int8 to floats, as a mean over a few samples that set no range
_SCREENS = 16  # as many as there are photos
_TRIAL_EVERY = 5  # Of the batches of samples, these are kept back to try the result on.


class _OverTokens(nn.Module):
    """Runs convolutions on [batch, tokens, width], as on an image of one row."""

    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, tokens: Tensor) -> Tensor:
        row: Tensor = self.inner(tokens[:, None].permute(0, 3, 1, 2))
        return row.permute(0, 2, 3, 1).squeeze(1)


class _ImageTokens(nn.Module):
    """Maps bytes [images, side, side, RGB] to the pooled embedding and then the grid's cells."""

    def __init__(self, vision: Any, processor: Any, grid: int) -> None:
        super().__init__()
        self.vision = vision
        _use_convolutions(vision.encoder)
        vision.head.attention = ProbeAttention(vision.head.attention, vision.head.probe)
        self.scale = processor.rescale_factor if processor.do_rescale else 1.0
        self.mean = torch.tensor(processor.image_mean if processor.do_normalize else 0.0)
        self.std = torch.tensor(processor.image_std if processor.do_normalize else 1.0)
        one_hot_patches = torch.eye(vision.embeddings.num_patches)[None]
        self.cell_weights = cell_means(patch_map(one_hot_patches), grid)

    def forward(self, pixels: Tensor) -> Tensor:
        normalized = (pixels.float() * self.scale - self.mean) / self.std
        output = self.vision(normalized.permute(0, 3, 1, 2))
        whole: Tensor = output.pooler_output[:, None]
        if self.cell_weights.numel() == 0:
            return whole
        return torch.cat([whole, self.cell_weights @ output.last_hidden_state], 1)


class _TextEmbedding(nn.Module):
    def __init__(self, text: Any) -> None:
        super().__init__()
        self.text = text
        _use_convolutions(text.encoder)

    def forward(self, ids: Tensor) -> Tensor:
        embedding: Tensor = self.text(ids).pooler_output
        return embedding


def export_image_tower(folder: Path, grid: int) -> tuple[Graph, Details]:
    vision = load_pretrained("SiglipModel", folder).vision_model
    processor = load_image_processor(folder)
    side, resample = vision.config.image_size, int(processor.resample)
    images = [*sample_photos(), *screens(_SCREENS)]
    pixels = [np.asarray(image.resize((side, side), resample)) for image in images]
    graph, precision = _export(_ImageTokens(vision, processor, grid), pixels, IMAGES_AT_ONCE)
    return graph, {"precision": precision, "side": side, "resample": resample}


def export_text_tower(folder: Path) -> tuple[Graph, Details]:
    model = load_pretrained("SiglipModel", folder)
    length = model.config.text_config.max_position_embeddings
    tokenize = tokenizer(folder, length)
    ids = [np.array(tokenize(text), np.int32) for text in sample_sentences()]
    graph, precision = _export(_TextEmbedding(model.text_model), ids, TEXTS_AT_ONCE)
    logit_scale = float(model.logit_scale.detach().exp())
    return graph, {"precision": precision, "length": length, "logit_scale": logit_scale}


def _export(tower: nn.Module, samples: list[NDArray[Any]], size: int) -> tuple[Graph, str]:
    """Return the graph for batches of that size, and its precision: int8, if that proves sound."""
    batches = [np.stack(batch) for batch in batched(samples, size) if len(batch) == size]
    example = torch.from_numpy(batches[0])
    with warnings.catch_warnings(action="ignore"):  # Tracing warns of every shape that it fixes.
        graph = openvino().convert_model(tower, example_input=example, input=example.shape)
    trials = batches[::_TRIAL_EVERY]
    del batches[::_TRIAL_EVERY]

    quantized = graph.clone()
    _write_out_attention(quantized)
    quantize(quantized, pointwise_layers(quantized), batches)
    cosine = (_directions(graph, trials) * _directions(quantized, trials)).sum(-1).mean()
    log.debug(f"int8 has a cosine of {cosine:.4f}")
    if cosine >= _LEAST_COSINE:
        return quantized, "int8"
    log.warning(f"int8 does not suit this model (cosine {cosine:.3f}), so it is not used")
    return graph, arithmetic().floats


def _use_convolutions(encoder: Any) -> None:
    """Turn the linear layers into pointwise convolutions: in int8, twice as fast with AVX2."""
    for layer in encoder.layers:
        for name in "q_proj", "k_proj", "v_proj", "out_proj":
            convolution = _pointwise(getattr(layer.self_attn, name))
            setattr(layer.self_attn, name, _OverTokens(convolution))
        activation = layer.mlp.activation_fn
        if layer.mlp.config.hidden_act == "gelu_pytorch_tanh":
            activation = nn.GELU()  # The exact form is quicker, and int8 cannot tell them apart.
        steps = _pointwise(layer.mlp.fc1), activation, _pointwise(layer.mlp.fc2)
        layer.mlp = _OverTokens(nn.Sequential(*steps))


def _pointwise(linear: nn.Linear) -> nn.Conv2d:
    convolution = nn.Conv2d(linear.in_features, linear.out_features, 1, device="meta")
    convolution.weight = nn.Parameter(linear.weight[..., None, None])
    convolution.bias = linear.bias
    return convolution


def _write_out_attention(graph: Graph) -> None:
    """Replace attention by its products, which fuse with the transposes around them."""
    ops = openvino().opset13
    for node in graph.get_ops():
        is_attention = node.get_type_name() == "ScaledDotProductAttention"
        if is_attention and ".encoder." in node.get_friendly_name():
            queries, keys, values = node.input_values()[:3]  # SigLIP has no mask.
            scale = constant(queries.get_shape()[3] ** -0.5)
            scores = ops.multiply(ops.matmul(queries, keys, False, True), scale)
            attended = ops.matmul(ops.softmax(scores, 3), values, False, False)
            node.output(0).replace(attended.output(0))


def _directions(graph: Graph, batches: list[NDArray[Any]]) -> NDArray[np.float32]:
    compiled = compile_graph(graph)
    outputs = np.concatenate([compiled(batch)[0] for batch in batches])
    directions: NDArray[np.float32] = outputs / np.linalg.norm(outputs, axis=-1, keepdims=True)
    return directions
