"""The one routine that every executor runs on a chunk of a stage's inputs."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa

from standfirst.data.batches import batched
from standfirst.data.errors import BadInput
from standfirst.data.store.shards import Failure
from standfirst.pipeline.stage import Stage
from standfirst.runtime.memory import release_freed_memory

Chunk = list[tuple[str, Any]]  # each input with its key


@dataclass(frozen=True)
class Result:
    batches: list[pa.RecordBatch]
    failures: dict[str, Failure]
    seconds: float

    @property
    def inputs(self) -> int:
        return sum(map(len, self.batches)) + len(self.failures)


def process(stage: Stage, chunk: Chunk) -> Result:
    """Compute a chunk's rows, and note the inputs that fail."""
    stage.load()
    started, failures, batches = time.perf_counter(), dict[str, Failure](), []
    threads = ThreadPoolExecutor(4)
    try:
        # Under a model, threads ready the next inputs while it runs.
        prepare_each = threads.map if stage.uses_model else map
        outcomes = prepare_each(partial(_prepare, stage), chunk)
        for some in batched(outcomes, stage.batch_size):
            failures |= {key: ready for key, ready in some if isinstance(ready, Failure)}
            if good := {key: ready for key, ready in some if key not in failures}:
                batch = stage.compute(list(good.values()))
                batches.append(batch.add_column(0, "key", pa.array(list(good))))
    finally:
        threads.shutdown(cancel_futures=True)
    release_freed_memory()
    return Result(batches, failures, time.perf_counter() - started)


def process_pickled(stage: bytes, chunk: Chunk) -> Result:
    """Run `process` in a worker, which keeps its last stage loaded."""
    return process(_unpickled(stage), chunk)


@lru_cache(maxsize=1)
def _unpickled(stage: bytes) -> Stage:
    loaded: Stage = pickle.loads(stage)
    return loaded


def _prepare(stage: Stage, keyed: tuple[str, Any]) -> tuple[str, Any]:
    key, item = keyed
    try:
        return key, stage.prepare(item)
    except BadInput as error:
        return key, Failure(str(item), str(error))
