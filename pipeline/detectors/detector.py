"""A stage that finds things in images, each with a box: a source of special tokens."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from standfirst.data.detections import Detection
from standfirst.data.errors import StandfirstError
from standfirst.data.images import FULL_SIZE, StoredImage
from standfirst.data.records import DETECTED
from standfirst.pipeline.stage import ImageStage
from standfirst.pipeline.upstream import Upstream

Pixels = NDArray[np.uint8]  # [height, width, RGB]
RawDetection = tuple[Any, float, Any]  # left, top, right and bottom in pixels; a score; what it is


class Detector(ImageStage):
    column: ClassVar[tuple[str, pa.DataType]] = "texts", pa.string()  # of what each thing is
    longest_side: ClassVar[int] = 2000  # larger photos are shrunk to it

    group: ClassVar[str | None] = "features"
    batch_size = 8
    chunk_size = 8
    rows_per_process = 24

    def detect(self, pixels: Pixels) -> list[RawDetection]:
        raise NotImplementedError

    def prepare(self, item: StoredImage) -> dict[str, Any]:
        image = item.decode(self.longest_side * 2 // 3)
        size = image.info[FULL_SIZE]
        image.thumbnail((self.longest_side,) * 2)
        found = self.detect(np.asarray(image))
        return {
            "size": size,
            "boxes": [np.divide(box, image.size * 2).clip(0, 1).tolist() for box, _, _ in found],
            "scores": [float(score) for _, score, _ in found],
            self.column[0]: [what for _, _, what in found],
        }

    def compute(self, prepared: list[dict[str, Any]]) -> pa.RecordBatch:
        name, kind = self.column
        return pa.RecordBatch.from_pylist(prepared, DETECTED.append(pa.field(name, pa.list_(kind))))

    @classmethod
    def in_pixels(
        cls, upstream: Upstream
    ) -> Iterator[tuple[str, list[tuple[Detection, list[int]]]]]:
        """Yield each image's name, and its detections with their boxes on the upright image."""
        rows, detections = upstream.rows(cls.name), upstream.detections([cls.name])
        for key, name in cls.named_images(upstream):
            if row := rows.get(key):
                sides = np.array(row["size"][0].as_py() * 2)
                placed = []
                for detection in detections.of(key):
                    box = np.multiply(detection.box, sides).round().astype(int)
                    placed.append((detection, box.tolist()))
                yield name, placed


@contextmanager
def engine_imports() -> Iterator[None]:
    """Explain a failed import of `cv2`: of its two packages, one needs a desktop's libraries."""
    try:
        yield
    except ImportError as error:
        if not any(library in str(error) for library in ("libGL", "libxcb", "libglib", "libgthr")):
            raise
        raise StandfirstError(
            f"this OpenCV needs a desktop library ({str(error).partition(':')[0]}); replace it: "
            "pip install --force-reinstall --no-deps opencv-python-headless"
        ) from None
