"""What a stage is, and the one routine that every executor runs on a chunk of its inputs."""

import pickle
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from typing import Any, ClassVar, TypeVar

import pyarrow as pa

from standfirst.data.errors import BadInput
from standfirst.data.store.shards import Failure
from standfirst.runtime.memory import release_freed_memory

T = TypeVar("T")
Chunk = list[tuple[str, Any]]  # each input with its key


class Stage:
    """A function from inputs to a record batch. It knows nothing of shards, resume or executors.

    A stage is pickled to workers, so its fields are settings and paths only. What `load` makes
    has a name with a leading underscore, and stays behind.
    """

    name: ClassVar[str]
    version: ClassVar[int]  # raise it when the same input and settings give another row
    unit: ClassVar[str] = "articles"
    batch_size: ClassVar[int] = 256
    chunk_size: ClassVar[int] = 256
    uses_model: bool = False  # then one process fills all cores, or one GPU
    rows_per_process: ClassVar[int] = 2000  # fewer do not pay for starting one
    typical_row: ClassVar[tuple[float, int]]  # seconds and bytes, until some are measured

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def settings(self) -> dict[str, Any]:
        """All that changes the output: weights' identity and settings, never batch size."""
        return {}

    def load(self) -> None:
        """Load what `prepare` and `compute` need, unless it is loaded."""

    def prepare(self, item: Any) -> Any:
        """Ready one input, or raise `BadInput` to fail its row alone."""
        return item

    def compute(self, prepared: list[Any]) -> pa.RecordBatch:
        """A row for each input. Any exception here is the system's fault and ends the run."""
        raise NotImplementedError


@dataclass(frozen=True)
class Result:
    batches: list[pa.RecordBatch]
    failures: dict[str, Failure]
    seconds: float


def process(stage: Stage, chunk: Chunk) -> Result:
    stage.load()
    started, failures, batches = time.perf_counter(), dict[str, Failure](), []
    with ThreadPoolExecutor(4) as threads:
        # Under a model, threads ready the next inputs while it runs.
        outcomes = (threads.map if stage.uses_model else map)(partial(_prepare, stage), chunk)
        for some in batched(zip(chunk, outcomes, strict=True), stage.batch_size):
            failures |= {key: ready for (key, _), ready in some if isinstance(ready, Failure)}
            if good := {key: ready for (key, _), ready in some if key not in failures}:
                batch = stage.compute(list(good.values()))
                batches.append(batch.add_column(0, "key", pa.array(list(good))))
    release_freed_memory()
    return Result(batches, failures, time.perf_counter() - started)


def process_pickled(stage: bytes, chunk: Chunk) -> Result:
    """`process` in a worker, which keeps its last stage loaded."""
    return process(_unpickled(stage), chunk)


def batched(items: Iterator[T], size: int) -> Iterator[list[T]]:
    while batch := list(islice(items, size)):
        yield batch


@lru_cache(maxsize=1)
def _unpickled(stage: bytes) -> Stage:
    loaded: Stage = pickle.loads(stage)
    return loaded


def _prepare(stage: Stage, keyed: tuple[str, Any]) -> Any:
    try:
        return stage.prepare(keyed[1])
    except BadInput as error:
        return Failure(str(keyed[1]), str(error))
