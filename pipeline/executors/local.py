"""This machine: a process a core for plain stages, and a process a GPU for models."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any

from standfirst.data.errors import StandfirstError
from standfirst.pipeline.executors.window import windowed
from standfirst.pipeline.stage import Chunk, Result, Stage, process, process_pickled


def run_locally(
    stage: Stage, chunks: Iterator[Chunk], rows: int, workers: int | None
) -> Iterator[Result]:
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    gpus = _gpu_count() if stage.uses_model else 0
    workers = workers or min(gpus if stage.uses_model else cores, rows // stage.rows_per_process)
    workers = min(workers, -(-rows // stage.chunk_size))
    if workers <= 1:
        yield from (process(stage, chunk) for chunk in chunks)
        return
    context = multiprocessing.get_context("spawn")
    start = partial(_start_worker, context.Value("i", 0), gpus, max(1, cores // workers))
    pool, pickled = ProcessPoolExecutor(workers, context, start), pickle.dumps(stage)
    try:
        yield from windowed(
            lambda chunk: pool.submit(process_pickled, pickled, chunk), chunks, workers
        )
    except BrokenProcessPool:
        raise StandfirstError(
            f"a worker of {stage.name} died, perhaps for lack of memory: what was done is kept, "
            "so run again, with fewer --workers"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _gpu_count() -> int:
    import torch

    return torch.cuda.device_count()


def _start_worker(started: Any, gpus: int, threads: int) -> None:
    with started.get_lock():
        os.environ["LOCAL_RANK"] = str(started.value % max(gpus, 1))
        started.value += 1
    os.environ["OMP_NUM_THREADS"] = str(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The runner handles Ctrl-C.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
