"""The runner: the work left is the keys wanted minus the keys present."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from standfirst.data.errors import StandfirstError
from standfirst.data.progress import counted, progress
from standfirst.data.store.atomic import locked
from standfirst.data.store.rows import Keys, key_array
from standfirst.data.store.shards import Failure, Store
from standfirst.pipeline.executors import EXECUTORS
from standfirst.pipeline.stage import Result, Stage, batched

SHARD_BYTES = 256 << 20
SHARD_SECONDS = 30  # bounds the finished work that a kill can cost


@dataclass(frozen=True)
class RunOptions:
    executor: str = "local"
    workers: int | None = None
    part: tuple[int, int] = (0, 1)  # this process takes part i of n, counted from 0
    retry: bool = False
    max_failed: float = 0.05  # the share of a stage's rows

    def too_many(self, failed: int, rows: int) -> bool:
        """A handful of failures is no sign of a fault, unless it is most of a small corpus."""
        handful = min(10, max(3, rows // 2))
        return failed > max(handful, self.max_failed * rows)


@dataclass(frozen=True)
class Job:
    """`inputs` is called twice, for the keys and then for the work, so that nothing piles up."""

    stage: Stage
    store: Store
    inputs: Callable[[], Iterable[tuple[str, Any]]]


@dataclass(frozen=True)
class StageStatus:
    listed: Keys  # in the order of the inputs
    wanted: Keys  # each once
    todo: set[str]
    failures: dict[str, Failure]

    @property
    def done(self) -> int:
        return len(self.wanted) - len(self.todo) - len(self.failures)


def survey(job: Job, listed: Keys | None = None) -> StageStatus:
    if listed is None:
        listed = key_array(
            key
            for key, _ in counted(job.inputs(), f"listing {job.stage.name}", None, job.stage.unit)
        )
    wanted = np.unique(listed)
    absent = set(map(bytes.decode, wanted[job.store.rows().locate(wanted) < 0]))
    failures = {key: failure for key, failure in job.store.failures().items() if key in absent}
    return StageStatus(listed, wanted, absent - failures.keys(), failures)


def run_job(job: Job, options: RunOptions) -> tuple[StageStatus, dict[str, int]]:
    """Compute what is missing. Returns how things then stand, and the counts of this run."""
    name, (part, parts) = job.stage.name, options.part
    with locked(job.store.folder / f".run-{part}-{parts}", f"waiting for another run of {name}"):
        before = after = survey(job)
        if todo := before.todo | (before.failures.keys() if options.retry else set()):
            _compute(job, todo, options)
            after = survey(job, before.listed)
    if after.todo:
        raise StandfirstError(f"the input of {name} changed during the run: run the command again")
    counts = {"computed": after.done - before.done, "reused": before.done}
    return after, counts | {"failed": len(after.failures)}


def _compute(job: Job, todo: set[str], options: RunOptions) -> None:
    def pending() -> Iterator[tuple[str, Any]]:
        for key, item in job.inputs():
            if key in todo:
                todo.remove(key)
                yield key, item
            if not todo:
                return

    stage, unsaved, saved_at = job.stage, list[Result](), time.monotonic()
    chunks = batched(pending(), stage.chunk_size)
    with progress(stage.name, len(todo), stage.unit) as bar:
        try:
            for result in EXECUTORS[options.executor](stage, chunks, len(todo), options.workers):
                unsaved.append(result)
                bar.update(sum(map(len, result.batches)) + len(result.failures))
                size = sum(batch.nbytes for result in unsaved for batch in result.batches)
                if size >= SHARD_BYTES or time.monotonic() - saved_at >= SHARD_SECONDS:
                    saving, unsaved, saved_at = unsaved, [], time.monotonic()
                    _save(job.store, saving)
        finally:  # Ctrl-C, or a fault in a later chunk, keeps what is done.
            _save(job.store, unsaved)


def _save(store: Store, results: list[Result]) -> None:
    if batches := [batch for result in results for batch in result.batches]:
        store.commit(pa.concat_batches(batches), sum(result.seconds for result in results))
    if failures := {key: why for result in results for key, why in result.failures.items()}:
        store.record(failures)
