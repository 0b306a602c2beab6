"""`sizes`: a row an image, with its width and height when it is upright."""

from dataclasses import dataclass

import pyarrow as pa

from standfirst.data.images import FULL_SIZE, StoredImage
from standfirst.pipeline.stage import ImageStage


@dataclass
class Sizes(ImageStage):
    name = "sizes"
    rows_per_process = 500
    typical_row = (0.005, 40)

    def prepare(self, item: StoredImage) -> tuple[int, int]:
        size: tuple[int, int] = item.decode(smallest_side=16).info[FULL_SIZE]
        return size

    def compute(self, prepared: list[tuple[int, int]]) -> pa.RecordBatch:
        return pa.record_batch({"size": pa.array(prepared, pa.list_(pa.int32(), 2))})
