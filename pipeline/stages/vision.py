"""`vision`: a row an image, with its frozen visual tokens and the teacher's embedding."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import pyarrow as pa
from PIL.Image import Image

from standfirst.data.errors import StandfirstError
from standfirst.data.images import StoredImage
from standfirst.data.settings.features import VisionSettings
from standfirst.data.store.rows import tensor_column
from standfirst.pipeline.executors.threads import Threaded, Threading
from standfirst.pipeline.stage import Exported, ImageStage
from standfirst.pipeline.upstream import Upstream
from standfirst.pipeline.vision.compiled_siglip import CompiledImageTower, is_compiled
from standfirst.pipeline.vision.siglip_inputs import IMAGES_AT_ONCE
from standfirst.runtime.weights import model_folder, model_identity, model_type

_TEACHERS = "siglip", "clip"  # the kinds of model that also embed text


class _Tower(Protocol):
    """An image encoder, on torch's tensors or on NumPy's arrays."""

    side: int

    def pixels(self, image: Image) -> Any: ...

    def __call__(self, pixels: list[Any]) -> tuple[Any, Any]: ...


@dataclass
class Vision(ImageStage, Threaded):
    encoder: Path
    teacher: Path
    grid: int
    precision: str

    name = "vision"
    version = 1
    group = "features"
    batch_size = 32
    chunk_size = 64
    uses_model = True
    typical_row = (0.15, 9_300)

    @classmethod
    def create(cls, upstream: Upstream) -> Self:
        recipe, download = upstream.plan.recipe, upstream.plan.download
        encoder = model_folder(recipe.vision.model, "vision.model", download)
        if not any(encoder.glob("*processor_config.json")):
            raise StandfirstError(
                f"vision.model must be an image encoder, but {recipe.vision.model} has no "
                "preprocessor_config.json"
            )
        if recipe.teacher.model or model_type(encoder) not in _TEACHERS:
            name = recipe.teacher.model or VisionSettings().model
            teacher = model_folder(name, "teacher.model", download)
        else:
            teacher = encoder
        if (kind := model_type(teacher)) not in _TEACHERS:
            raise StandfirstError(
                f"teacher.model must be one of {', '.join(_TEACHERS)}, not {kind}"
            )
        return cls(encoder, teacher, recipe.vision.grid, recipe.vision.precision)

    def settings(self) -> dict[str, Any]:
        return {
            "vision.model": model_identity(self.encoder),
            "vision.grid": None if model_type(self.encoder) == "blip-2" else self.grid,
            "vision.precision": self.precision,
            "teacher.model": model_identity(self.teacher),
        }

    def threading(self) -> Threading | None:
        if all(is_compiled(folder, self.precision) for folder in (self.encoder, self.teacher)):
            return Threading(IMAGES_AT_ONCE)
        return None

    @cached_property
    def _towers(self) -> list[_Tower]:
        folders = dict.fromkeys([self.encoder, self.teacher])  # one pass, if they are the same
        return [self._load_tower(folder) for folder in folders]

    def _load_tower(self, folder: Path) -> _Tower:
        if is_compiled(folder, self.precision):
            return CompiledImageTower(folder, self.grid)
        from standfirst.pipeline.vision.any_encoder import AnyImageTower
        from standfirst.pipeline.vision.towers import ImageTower

        kind = ImageTower if model_type(folder) in (*_TEACHERS, "blip-2") else AnyImageTower
        return kind(folder, self.precision, self.grid)

    def load(self) -> None:
        _ = self._towers

    def prepare(self, item: StoredImage) -> list[Any]:
        # At twice the model's size, the decoder's quick shrinking does not show after resampling.
        image = item.decode(2 * max(tower.side for tower in self._towers))
        return [tower.pixels(image) for tower in self._towers]

    def compute(self, prepared: list[list[Any]]) -> pa.RecordBatch:
        outputs = [
            tower([image[index] for image in prepared]) for index, tower in enumerate(self._towers)
        ]
        (tokens, _), (_, embeddings) = outputs[0], outputs[-1]
        with np.errstate(over="ignore"):
            columns = {
                "tokens": np.asarray(tokens).astype(np.float16),
                "embedding": np.asarray(embeddings).astype(np.float16),
            }
        if not all(np.isfinite(values).all() for values in columns.values()):
            raise StandfirstError(f"{self.encoder} gave numbers that are not finite in fp16")
        return pa.record_batch({name: tensor_column(v) for name, v in columns.items()})

    @classmethod
    def export(cls, upstream: Upstream) -> Exported:
        """Yield the teacher's embeddings. The visual tokens are too large for JSON."""
        rows = upstream.rows(cls.name)
        for image in cls.images(upstream):
            if image.key in rows:
                (embedding,) = rows.tensors([image.key], "embedding")
                yield {"image": image.name, "key": image.key, "embedding": embedding.tolist()}
