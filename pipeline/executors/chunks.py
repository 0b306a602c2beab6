"""The one routine that every executor runs on a chunk of a stage's inputs."""

import pickle
import time
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import pyarrow as pa

from standfirst.data.batches import batched
from standfirst.data.errors import BadInput
from standfirst.data.store.shards import Failure
from standfirst.pipeline.executors.threads import map_ahead, threading_of
from standfirst.pipeline.stage import Stage
from standfirst.runtime.memory import release_freed_memory

Chunk = list[tuple[str, Any]]  # each input with its key
_PREPARING_THREADS = 4
_SECONDS_A_RESULT = 0.5


@dataclass(frozen=True)
class Result:
    batches: list[pa.RecordBatch]
    failures: dict[str, Failure]
    seconds: float = 0

    @property
    def inputs(self) -> int:
        return sum(map(len, self.batches)) + len(self.failures)


def process(stage: Stage, chunk: Chunk) -> Result:
    """Compute a chunk's rows, and note the inputs that fail."""
    stage.load()
    started = time.perf_counter()
    return _joined(list(_compute_batches(stage, chunk)), started)


def process_stream(stage: Stage, chunks: Iterator[Chunk]) -> Iterator[Result]:
    """Compute all the chunks in this process. A threaded stage never waits at a chunk's end."""
    if not threading_of(stage):
        yield from (process(stage, chunk) for chunk in chunks)
        return
    stage.load()
    finished, started = list[Result](), time.perf_counter()
    with closing(_compute_batches(stage, chain.from_iterable(chunks))) as results:
        for result in results:
            finished.append(result)
            if time.perf_counter() - started >= _SECONDS_A_RESULT:
                joined = _joined(finished, started)
                finished, started = [], time.perf_counter()
                yield joined
    if finished:
        yield _joined(finished, started)


def process_pickled(stage: bytes, chunk: Chunk) -> Result:
    """Run `process` in a worker, which keeps its last stage loaded."""
    return process(_unpickled(stage), chunk)


@lru_cache(maxsize=1)
def _unpickled(stage: bytes) -> Stage:
    loaded: Stage = pickle.loads(stage)
    return loaded


def _compute_batches(
    stage: Stage, inputs: Iterable[tuple[str, Any]]
) -> Generator[Result, None, None]:
    """Yield a result for each batch, in order."""
    prepare = partial(_prepare, stage)
    if threading := threading_of(stage):
        batches = batched(inputs, threading.batch_size)
        yield from map_ahead(lambda some: _compute(stage, list(map(prepare, some))), batches)
        return
    threads = ThreadPoolExecutor(_PREPARING_THREADS)
    try:
        # Under a model, threads ready the next inputs while it runs.
        prepare_each = threads.map if stage.uses_model else map
        for some in batched(prepare_each(prepare, inputs), stage.batch_size):
            yield _compute(stage, some)
    finally:
        threads.shutdown(cancel_futures=True)


def _compute(stage: Stage, prepared: Chunk) -> Result:
    failures = {key: ready for key, ready in prepared if isinstance(ready, Failure)}
    good = {key: ready for key, ready in prepared if key not in failures}
    if not good:
        return Result([], failures)
    batch = stage.compute(list(good.values()))
    return Result([batch.add_column(0, "key", pa.array(list(good)))], failures)


def _joined(results: list[Result], started: float) -> Result:
    release_freed_memory()
    batches = [batch for result in results for batch in result.batches]
    failures = {key: why for result in results for key, why in result.failures.items()}
    return Result(batches, failures, time.perf_counter() - started)


def _prepare(stage: Stage, keyed: tuple[str, Any]) -> tuple[str, Any]:
    key, item = keyed
    try:
        return key, stage.prepare(item)
    except BadInput as error:
        return key, Failure(str(item), str(error))
