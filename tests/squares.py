"""Stages for testing executors. Workers import them, so they stand apart from the tests."""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from standfirst.data.errors import BadInput
from standfirst.pipeline.stage import ArticleStage, Stage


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


class Sleeper(ArticleStage):
    """Stays in its first row for ten minutes."""

    name = "sleeper"

    def prepare(self, item):
        Path("asleep").touch()
        time.sleep(600)
