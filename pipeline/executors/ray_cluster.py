"""A Ray cluster whose machines see the corpus, the models and the cache at the same paths."""

import atexit
import logging
import os
import pickle
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

from standfirst.data.errors import StandfirstError, one_line
from standfirst.pipeline.executors.chunks import Chunk, Result, process_pickled
from standfirst.pipeline.executors.window import windowed
from standfirst.pipeline.stage import Stage

_RETRIES = 5  # of a chunk whose worker was lost
_CORES_PER_MODEL = 4


def run_on_ray(
    stage: Stage, chunks: Iterator[Chunk], rows: int, workers: int | None
) -> Iterator[Result]:
    ray = connect()
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    gpus, cores = (int(sum(node.get(kind, 0) for node in nodes)) for kind in ("GPU", "CPU"))
    widest = int(max(node.get("CPU", 1) for node in nodes))
    if stage.uses_model and gpus:
        needs, slots = {"num_gpus": 1}, gpus
    else:
        each = min(_CORES_PER_MODEL, widest) if stage.uses_model else 1
        needs, slots = {"num_cpus": each}, max(1, cores // each)
    # max_calls=0 keeps a GPU's worker, and so its loaded model, from one chunk to the next.
    task = ray.remote(max_retries=_RETRIES, max_calls=0, **needs)(process_pickled)
    pickled = pickle.dumps(stage)
    try:
        yield from windowed(
            lambda chunk: task.remote(pickled, chunk).future(), chunks, workers or slots
        )
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except ray.exceptions.RayError as error:
        raise StandfirstError(f"Ray gave up on {stage.name}: {one_line(error)}") from None


def connect() -> Any:
    """Join the cluster at RAY_ADDRESS; with none, start a private one on the loopback address."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    address = os.environ.get("RAY_ADDRESS")
    if not address:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # On any system: loopback only.
    try:
        import ray
    except ImportError:
        raise StandfirstError("--executor ray needs the extra: pip install '.[ray]'") from None
    if not ray.is_initialized():
        try:
            with redirect_stdout(sys.stderr):
                if address:
                    ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
                else:
                    with _no_cloud_detection():
                        ray.init(
                            "local",
                            include_dashboard=False,
                            logging_level=logging.ERROR,
                            log_to_driver=False,
                            _node_ip_address="127.0.0.1",
                        )
        except ConnectionError as error:
            raise StandfirstError(f"cannot reach Ray at {address}: {one_line(error)}") from None
    return ray


@contextmanager
def _no_cloud_detection() -> Iterator[None]:
    """Give Ray's processes a home folder with a ray_bootstrap_config.yaml.

    Without one it asks cloud metadata servers where it runs, even with usage statistics off.
    """
    before = str(Path.home())
    # The workers still share the user's cache of prepared models.
    os.environ.setdefault("XDG_CACHE_HOME", str(Path(before, ".cache")))
    os.environ["HOME"] = _private_home()
    try:
        yield
    finally:
        os.environ["HOME"] = before


@cache  # Ray keeps its token there, and looks for it if this process starts it again.
def _private_home() -> str:
    home = tempfile.TemporaryDirectory(prefix="standfirst-ray-")
    atexit.register(home.cleanup)
    Path(home.name, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return home.name
