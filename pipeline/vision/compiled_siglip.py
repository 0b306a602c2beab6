"""SigLIP's towers in int8 on a CPU. Once compiled, they need neither torch nor transformers."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from standfirst.data.batches import batched
from standfirst.pipeline.vision.siglip_inputs import IMAGES_AT_ONCE, TEXTS_AT_ONCE, tokenizer
from standfirst.runtime.compiled.engine import Graph, can_compile
from standfirst.runtime.compiled.network import CompiledNetwork, Details
from standfirst.runtime.processors import gpu_count
from standfirst.runtime.weights import model_identity, model_type

_EXPORT_VERSION = 3  # Raise it when the same weights give another graph.
Floats = NDArray[np.float32]


def is_compiled(folder: Path, precision: str) -> bool:
    """Tell whether a model runs as one of these towers on this machine."""
    suits = precision in ("auto", "int8") and model_type(folder) == "siglip"
    return suits and can_compile() and gpu_count() == 0


class CompiledImageTower:
    def __init__(self, folder: Path, grid: int) -> None:
        def build() -> tuple[Graph, Details]:
            from standfirst.pipeline.vision.siglip_export import export_image_tower

            return export_image_tower(folder, grid)

        key = _EXPORT_VERSION, model_identity(folder), grid
        self.network = CompiledNetwork("image", key, build)
        self.side: int = self.network.details["side"]

    def pixels(self, image: Image) -> NDArray[np.uint8]:
        return np.asarray(image.resize((self.side, self.side), self.network.details["resample"]))

    def __call__(self, pixels: list[NDArray[np.uint8]]) -> tuple[Floats, Floats]:
        """Return tokens [images, tokens, width], and embeddings of unit length [images, width]."""
        tokens = _in_full_batches(self.network, pixels, IMAGES_AT_ONCE)
        return tokens, _unit_length(tokens[:, 0])


class CompiledTextTower:
    def __init__(self, folder: Path) -> None:
        def build() -> tuple[Graph, Details]:
            from standfirst.pipeline.vision.siglip_export import export_text_tower

            return export_text_tower(folder)

        self.network = CompiledNetwork("text", (_EXPORT_VERSION, model_identity(folder)), build)
        self.logit_scale: float = self.network.details["logit_scale"]
        self.tokenize = tokenizer(folder, self.network.details["length"])

    def __call__(self, texts: list[str]) -> Floats:
        """Return embeddings of unit length."""
        ids = [np.array(self.tokenize(text), np.int32) for text in texts]
        return _unit_length(_in_full_batches(self.network, ids, TEXTS_AT_ONCE))


def _in_full_batches(network: CompiledNetwork, inputs: list[NDArray[Any]], size: int) -> Floats:
    filling = inputs[:1] * (-len(inputs) % size)
    batches = [np.stack(batch) for batch in batched(inputs + filling, size)]
    return np.concatenate(network.map(batches))[: len(inputs)]


def _unit_length(vectors: Floats) -> Floats:
    unit: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return unit
