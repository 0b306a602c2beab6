"""`vision`: a row an image, with its frozen visual tokens and the teacher's embedding."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from standfirst.data.errors import StandfirstError
from standfirst.data.images import StoredImage
from standfirst.data.settings.features import VisionSettings
from standfirst.data.store.rows import tensor_column
from standfirst.pipeline.stage import Exported, ImageStage
from standfirst.pipeline.upstream import Upstream
from standfirst.runtime.weights import model_folder, model_identity, model_type

if TYPE_CHECKING:
    from torch import Tensor

    from standfirst.pipeline.vision.any_encoder import AnyImageTower
    from standfirst.pipeline.vision.towers import ImageTower

_TEACHERS = "siglip", "clip"  # the kinds of model that also embed text


@dataclass
class Vision(ImageStage):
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

    @cached_property
    def _towers(self) -> list["ImageTower | AnyImageTower"]:
        from standfirst.pipeline.vision.any_encoder import AnyImageTower
        from standfirst.pipeline.vision.towers import ImageTower

        towers: list[ImageTower | AnyImageTower] = []
        for folder in dict.fromkeys([self.encoder, self.teacher]):  # one pass, if they are the same
            kind = ImageTower if model_type(folder) in (*_TEACHERS, "blip-2") else AnyImageTower
            towers.append(kind(folder, self.precision, self.grid))
        return towers

    def load(self) -> None:
        _ = self._towers

    def prepare(self, item: StoredImage) -> list["Tensor"]:
        # At twice the model's size, the decoder's quick shrinking does not show after resampling.
        image = item.decode(2 * max(tower.side for tower in self._towers))
        return [tower.pixels(image) for tower in self._towers]

    def compute(self, prepared: list[list["Tensor"]]) -> pa.RecordBatch:
        outputs = [
            tower([image[index] for image in prepared]) for index, tower in enumerate(self._towers)
        ]
        columns = {"tokens": outputs[0][0].half(), "embedding": outputs[-1][1].half()}
        if not all(values.isfinite().all() for values in columns.values()):
            raise StandfirstError(f"{self.encoder} gave numbers that are not finite in fp16")
        return pa.record_batch({name: tensor_column(v.numpy()) for name, v in columns.items()})

    @classmethod
    def export(cls, upstream: Upstream) -> Exported:
        """Yield the teacher's embeddings. The visual tokens are too large for JSON."""
        rows = upstream.rows(cls.name)
        for image in cls.images(upstream):
            if image.key in rows:
                (embedding,) = rows.tensors([image.key], "embedding")
                yield {"image": image.name, "key": image.key, "embedding": embedding.tolist()}
