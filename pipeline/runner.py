"""The runner: the work left is the keys wanted minus the keys present."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from standfirst.data.errors import StandfirstError
from standfirst.data.progress import counted, progress
from standfirst.data.store.cache import ScratchStore
from standfirst.data.store.rows import Keys, key_array
from standfirst.data.store.shards import SHARD_BYTES, Failure, Store
from standfirst.pipeline.executors.chunks import Chunk, Result
from standfirst.pipeline.executors.local import run_locally
from standfirst.pipeline.executors.ray_cluster import run_on_ray
from standfirst.pipeline.plan import RunOptions
from standfirst.pipeline.stage import Keyed, Stage
from standfirst.pipeline.upstream import StageStatus

EXECUTORS = {"local": run_locally, "ray": run_on_ray}
SHARD_SECONDS = 30  # bounds the finished work that a kill can cost
_CHUNK_SECONDS = 35  # and this the work in hand


@dataclass(frozen=True)
class Job:
    """A stage with its store and its inputs."""

    stage: Stage
    store: Store
    inputs: Callable[[], Keyed]


def job_status(job: Job) -> StageStatus:
    """List the job's inputs, and find which have a row."""
    failures = job.store.failures()

    def keys() -> Iterator[str]:
        for key, item in counted(job.inputs(), f"listing {job.stage.name}", None, job.stage.unit):
            if key in failures:  # The input may have moved since, as to another line.
                failures[key] = replace(failures[key], name=str(item))
            yield key

    return _status(job.store, key_array(keys()), failures)


def run_job(job: Job, options: RunOptions) -> tuple[StageStatus, dict[str, int]]:
    """Compute what is missing. Return how things then stand, and the counts of this run."""
    with job.store.running(options.part):
        _merge(job)
        before = after = job_status(job)
        if todo := before.todo | (before.failures.keys() if options.retry else set()):
            _compute(job, todo, options)
            kept = {} if options.retry else before.failures
            after = _status(job.store, before.listed, job.store.failures() | kept)
    if after.todo:
        name = job.stage.name
        raise StandfirstError(f"the input of {name} changed during the run: run the command again")
    counts = {"computed": after.done - before.done, "reused": before.done}
    return after, counts | {"failed": len(after.failures)}


def _status(store: Store, listed: Keys, failures: dict[str, Failure]) -> StageStatus:
    wanted = np.unique(listed)
    absent = set(map(bytes.decode, wanted[store.rows().locate(wanted) < 0]))
    failed = {key: failure for key, failure in failures.items() if key in absent}
    return StageStatus(listed, wanted, absent - failed.keys(), failed)


def _compute(job: Job, todo: set[str], options: RunOptions) -> None:
    stage, rows = job.stage, len(todo)
    unsaved, saved_at = list[Result](), time.monotonic()
    chunks = _Chunks(job, todo, options.workers)
    with progress(stage.name, rows, stage.unit) as bar:
        try:
            for result in EXECUTORS[options.executor](stage, iter(chunks), rows, options.workers):
                unsaved.append(result)
                bar.update(result.inputs)
                chunks.row_seconds = result.seconds / result.inputs
                size = sum(batch.nbytes for result in unsaved for batch in result.batches)
                next_result_at = time.monotonic() + result.seconds
                if size >= SHARD_BYTES or next_result_at - saved_at >= SHARD_SECONDS:
                    saving, unsaved, saved_at = unsaved, [], time.monotonic()
                    _save(job, saving)
        finally:  # Ctrl-C, or a fault in a later chunk, keeps what is done.
            _save(job, unsaved)


class _Chunks:
    """The inputs that are left, in chunks that every worker shares and that a kill can afford."""

    def __init__(self, job: Job, todo: set[str], workers: int | None) -> None:
        self.job, self.todo = job, todo
        self.largest = min(job.stage.chunk_size, math.ceil(len(todo) / (workers or 1)))
        self.row_seconds = job.stage.typical_row[0]

    def __iter__(self) -> Iterator[Chunk]:
        pending = self._pending()
        while chunk := list(islice(pending, self._size())):
            yield chunk

    def _size(self) -> int:
        if isinstance(self.job.store, ScratchStore):  # A kill costs all of it anyway.
            return self.largest
        return min(self.largest, math.ceil(_CHUNK_SECONDS / max(self.row_seconds, 1e-6)))

    def _pending(self) -> Iterator[tuple[str, Any]]:
        for key, item in self.job.inputs():
            if key in self.todo:
                self.todo.remove(key)
                yield key, item
            if not self.todo:
                return


def _save(job: Job, results: list[Result]) -> None:
    if batches := [batch for result in results for batch in result.batches]:
        job.store.commit(pa.concat_batches(batches), sum(result.seconds for result in results))
        _merge(job)
    if failures := {key: why for result in results for key, why in result.failures.items()}:
        job.store.record(failures)


def _merge(job: Job) -> None:
    if not job.stage.one_row_a_shard:
        job.store.merge_small_shards()
