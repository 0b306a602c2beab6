"""This machine: a process or a thread a core, and a process a GPU for models."""

import logging
import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from standfirst.data.errors import StandfirstError
from standfirst.pipeline.executors.chunks import Chunk, Result, process_pickled, process_stream
from standfirst.pipeline.executors.threads import threading_of
from standfirst.pipeline.executors.window import windowed
from standfirst.pipeline.stage import Stage
from standfirst.runtime.memory import allow_allocator_tuning
from standfirst.runtime.processors import core_count, gpu_count

# A worker holds it except while it computes. One that died while sending would hang the pool.
_idle = threading.Lock()


def run_locally(
    stage: Stage, chunks: Iterator[Chunk], rows: int, workers: int | None
) -> Iterator[Result]:
    cores = core_count()
    gpus = gpu_count() if stage.uses_model else 0
    workers = workers or min(_most_processes(stage, cores, gpus), rows // stage.rows_per_process)
    workers = min(workers, rows)
    if workers <= 1:
        yield from process_stream(stage, chunks)
        return
    context = multiprocessing.get_context("spawn")
    stopped, stop = context.Pipe(duplex=False)
    started = context.Value("i", 0)
    level = logging.getLogger("standfirst").getEffectiveLevel()
    start = partial(_start_worker, started, stopped, gpus, max(1, cores // workers), level)
    pool, pickled = ProcessPoolExecutor(workers, context, start), pickle.dumps(stage)
    try:
        yield from windowed(lambda chunk: pool.submit(_work, pickled, chunk), chunks, workers)
    except BrokenProcessPool:
        raise StandfirstError(
            f"a worker of {stage.name} died, perhaps for lack of memory: what was done is kept, "
            "so run again, with fewer --workers"
        ) from None
    finally:
        stop.close()  # After Ctrl-C, no worker goes on with its chunk.
        pool.shutdown(cancel_futures=True)


def _most_processes(stage: Stage, cores: int, gpus: int) -> int:
    if stage.uses_model:
        return gpus
    threads = threading_of(stage)
    return 1 if threads and cores <= threads.most else cores


def _start_worker(started: Any, stopped: Connection, gpus: int, threads: int, level: int) -> None:
    logging.getLogger("standfirst").addHandler(logging.StreamHandler())  # to name its device
    logging.getLogger("standfirst").setLevel(level)
    with started.get_lock():
        os.environ["LOCAL_RANK"] = str(started.value % max(gpus, 1))
        started.value += 1
    os.environ["OMP_NUM_THREADS"] = str(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The runner handles Ctrl-C.
    allow_allocator_tuning()
    _idle.acquire()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    threading.Thread(target=_exit_when_stopped, args=[stopped], daemon=True).start()


def _work(stage: bytes, chunk: Chunk) -> Result:
    _idle.release()
    try:
        return process_pickled(stage, chunk)
    finally:
        _idle.acquire()


def _exit_when_stopped(stopped: Connection) -> None:
    stopped.poll(None)
    with _idle:
        os._exit(1)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
