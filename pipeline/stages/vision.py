"""`vision`: a row an image, with its frozen visual tokens and the teacher's embedding."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from standfirst.data.corpus import Corpus
from standfirst.data.errors import StandfirstError
from standfirst.data.images import StoredImage
from standfirst.data.recipe import Recipe
from standfirst.data.store.rows import tensor_column
from standfirst.pipeline.stage import Stage
from standfirst.runtime.weights import model_folder, model_identity, model_type

if TYPE_CHECKING:
    from torch import Tensor

    from standfirst.pipeline.vision.towers import ImageTower


@dataclass
class Vision(Stage):
    encoder: Path
    teacher: Path
    grid: int
    precision: str

    name = "vision"
    version = 1
    unit = "images"
    batch_size = 32
    chunk_size = 64
    uses_model = True
    typical_row = (0.15, 9_300)

    @classmethod
    def from_recipe(cls, recipe: Recipe, download: bool) -> "Vision":
        encoder = model_folder(recipe.vision.model, "vision.model", download)
        teacher = model_folder(recipe.teacher.model or str(encoder), "teacher.model", download)
        for setting, folder, kinds in [
            ("vision.model", encoder, ["siglip", "clip", "blip-2"]),
            ("teacher.model", teacher, ["siglip", "clip"]),
        ]:
            if (kind := model_type(folder)) not in kinds:
                raise StandfirstError(f"{setting} must be one of {', '.join(kinds)}, not {kind}")
        return cls(encoder, teacher, recipe.vision.grid, recipe.vision.precision)

    def settings(self) -> dict[str, Any]:
        return {
            "vision.model": model_identity(self.encoder),
            "vision.grid": None if model_type(self.encoder) == "blip-2" else self.grid,
            "vision.precision": self.precision,
            "teacher.model": model_identity(self.teacher),
        }

    @cached_property
    def _towers(self) -> list["ImageTower"]:
        from standfirst.pipeline.vision.towers import ImageTower

        folders = dict.fromkeys([self.encoder, self.teacher])  # one pass, if they are the same
        return [ImageTower(folder, self.precision, self.grid) for folder in folders]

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


def vision_inputs(corpus: Corpus, cap: int) -> Iterator[tuple[str, StoredImage]]:
    return ((image.key, image) for image in corpus.images(cap))
