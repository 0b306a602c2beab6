"""`regions`: a row an image, with its objects' features and boxes, and a feature for the box of
each face and word that was found in it. The first object is the whole image."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from standfirst.data.detections import SOURCES, Detections, regions_key
from standfirst.data.images import StoredImage
from standfirst.data.records import Article, Labels
from standfirst.data.settings.features import RegionSettings
from standfirst.data.store.keys import digest_file
from standfirst.data.store.rows import tensor_column
from standfirst.pipeline.plan import Plan
from standfirst.pipeline.stage import Exported, ImageStage, Keyed
from standfirst.pipeline.upstream import Upstream
from standfirst.pipeline.vision.coco_weights import coco_weights
from standfirst.runtime.weights import ModelUnavailable

if TYPE_CHECKING:
    from standfirst.pipeline.vision.faster_rcnn import ObjectFinder

_Array = NDArray[Any]


@dataclass(frozen=True)
class ImageWithBoxes:
    image: StoredImage
    boxes: _Array  # [found, 4]
    tokens: _Array | None  # from `vision`

    def __str__(self) -> str:
        return str(self.image)


class Regions(ImageStage):
    """The stage's base. `prepare` gives objects' boxes, and their features, then detections'."""

    name = "regions"
    version = 1

    @classmethod
    def needs(cls, plan: Plan) -> Sequence[str]:
        return ["vision", *SOURCES] if plan.recipe.regions.engine == "pooled" else SOURCES

    @classmethod
    def create(cls, upstream: Upstream) -> "Regions":
        plan = upstream.plan
        if plan.recipe.regions.engine == "pooled":
            return PooledRegions(upstream.stores["vision"].settings)
        return DetectedRegions.from_settings(plan.recipe.regions, plan.download)

    def inputs(self, upstream: Upstream) -> Keyed:
        unnamed = Detections(upstream.detections().rows)  # A face has its box, named or not.
        vision = upstream.rows("vision") if "vision" in self.needs(upstream.plan) else None
        earlier = [rows for rows in [*unnamed.rows.values(), vision] if rows is not None]
        for image in self.images(upstream):
            if not all(image.key in rows for rows in earlier):
                continue
            leading = unnamed.leading(image.key)
            boxes = np.array([detection.box for detection in leading], np.float32).reshape(-1, 4)
            tokens = None if vision is None else vision.tensors([image.key], "tokens")[0]
            yield regions_key(image.key, leading), ImageWithBoxes(image, boxes, tokens)

    @classmethod
    def keys_for(
        cls, upstream: Upstream, article: Article, labels: Labels, images: list[int]
    ) -> list[str]:
        detections, keys = upstream.detections(), (article.image_keys[index] for index in images)
        return [regions_key(key, detections.leading(key)) for key in keys]

    @classmethod
    def export(cls, upstream: Upstream) -> Exported:
        """Yield the objects' boxes, as shares of the sides. The features are in the shards."""
        shards = upstream.shards()
        for key, name in cls.named_images(upstream):
            if regions := shards.regions_of(key):
                yield {"image": name, "boxes": regions.boxes.tolist()}

    def compute(self, prepared: list[tuple[_Array, _Array]]) -> pa.RecordBatch:
        boxes, features = zip(*prepared, strict=True)
        return pa.record_batch(
            {"boxes": _ragged(boxes, np.float32), "features": _ragged(features, np.float16)}
        )


@dataclass
class PooledRegions(Regions):
    """The visual tokens as objects. A box gets the grid's cells, weighted by its share in each."""

    vision: dict[str, Any]  # that stage's settings

    rows_per_process = 50_000
    typical_row = (0.001, 10_000)

    def settings(self) -> dict[str, Any]:
        visual = {name: value for name, value in self.vision.items() if name.startswith("vision.")}
        return {"regions.engine": "pooled", **visual}

    def prepare(self, item: ImageWithBoxes) -> tuple[_Array, _Array]:
        assert item.tokens is not None
        grid = self.vision["vision.grid"] or 0  # A Q-Former's tokens have no place.
        boxes = np.tile([0.0, 0, 1, 1], (len(item.tokens), 1))
        for cell in range(grid * grid):
            row, column = divmod(cell, grid)
            boxes[1 + cell] = np.array([column, row, column + 1, row + 1]) / grid
        first = 1 if grid else 0
        starts = np.maximum(item.boxes[:, None, :2], boxes[first:, :2])
        ends = np.minimum(item.boxes[:, None, 2:], boxes[first:, 2:])
        shares = (ends - starts).clip(0).prod(2) + 1e-9
        pooled = shares / shares.sum(1, keepdims=True) @ item.tokens[first:]
        return boxes, np.concatenate([item.tokens, pooled])


@dataclass
class DetectedRegions(Regions):
    weights: Path
    side: int
    objects: int

    version = 2
    chunk_size = 16
    rows_per_process = 200
    uses_model = True
    typical_row = (3.0, 210_000)

    @classmethod
    def from_settings(cls, settings: RegionSettings, download: bool) -> "DetectedRegions":
        path = Path(settings.weights) if settings.weights else coco_weights(download)
        files = [p for p in [path, *path.glob("*")] if p.suffix in (".pth", ".pt", ".safetensors")]
        if len(files) != 1 or not files[0].is_file():
            raise ModelUnavailable(f"regions.weights: {path} is not one .pth or .safetensors file")
        return cls(files[0], settings.side, settings.objects)

    def settings(self) -> dict[str, Any]:
        return {
            "regions.engine": "faster-rcnn",
            "regions.weights": digest_file(self.weights)[:16],
            "regions.side": self.side,
            "regions.objects": self.objects,
        }

    @cached_property
    def _finder(self) -> "ObjectFinder":
        from standfirst.pipeline.vision.faster_rcnn import ObjectFinder

        return ObjectFinder(self.weights, self.side, self.objects)

    def load(self) -> None:
        _ = self._finder

    def prepare(self, item: ImageWithBoxes) -> Any:
        return item.image.decode(self.side), item.boxes

    def compute(self, prepared: list[Any]) -> pa.RecordBatch:
        return super().compute([self._finder(image, boxes) for image, boxes in prepared])


def _ragged(arrays: tuple[_Array, ...], kind: type) -> pa.Array:
    offsets = np.cumsum([0, *map(len, arrays)], dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, tensor_column(np.concatenate(arrays).astype(kind)))
