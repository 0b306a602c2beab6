"""A stage for testing executors. Workers import it, so it stands apart from the tests."""

import os
import signal
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from standfirst.data.errors import BadInput
from standfirst.pipeline.stage import Stage


@dataclass
class Squares(Stage):
    """Kills its own process at the first sight of 13."""

    fuse: Path
    name, chunk_size = "squares", 5

    def prepare(self, item):
        if item == 13 and self.fuse.exists():
            self.fuse.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        if item == 7:
            raise BadInput("unlucky")
        return item

    def compute(self, prepared):
        return pa.record_batch({"square": [item**2 for item in prepared]})
