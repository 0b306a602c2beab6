"""`colours`: a row an image, with a histogram for each of red, green and blue."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pydantic import PositiveInt

from standfirst.data.images import StoredImage
from standfirst.data.store.rows import tensor_column
from standfirst.pipeline.stage import ImageStage


@dataclass
class Colours(ImageStage):
    """With `--set model.tokens=colours`, EGMS reads the histograms as three tokens an image."""

    bins: PositiveInt = 8  # A field is a setting: `--set stages.colours.bins=16`.

    name = "colours"
    version = 1

    def prepare(self, item: StoredImage) -> np.ndarray:
        """Measure one image. If it cannot be decoded, its row alone fails."""
        channels = np.asarray(item.decode(smallest_side=64)).reshape(-1, 3).T
        counts = [np.histogram(channel, self.bins, (0, 256))[0] for channel in channels]
        return np.array(counts) / channels.shape[1]

    def compute(self, prepared: list[np.ndarray]) -> pa.RecordBatch:
        """Make the rows. EGMS reads the column `tokens`, of the shape [tokens, width]."""
        return pa.record_batch({"tokens": tensor_column(np.stack(prepared).astype(np.float32))})
