"""A network that is compiled once for this CPU, kept on disk, and run by many threads at once."""

import io
import json
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from standfirst.runtime.compiled.engine import Graph, arithmetic, core, openvino, precision_option
from standfirst.runtime.memory import keep_freed_memory
from standfirst.runtime.prepared import prepared_folder
from standfirst.runtime.processors import thread_count

log = logging.getLogger(__name__)
Details = dict[
    str, Any
]  # JSON that is kept with a network: its "precision", and what else it needs


class CompiledNetwork:
    """A network with one input and one output. Each call runs on one core, from any thread."""

    def __init__(self, name: str, key: object, build: Callable[[], tuple[Graph, Details]]) -> None:
        """Open it from the cache of prepared models. `build` is called only if it is not there.

        `key` is any JSON that decides what `build` returns.
        """

        def prepare(folder: Path) -> None:
            graph, details = build()
            compiled = io.BytesIO()
            core().compile_model(graph, "CPU", _one_core_each(1)).export_model(compiled)
            (folder / "network.blob").write_bytes(compiled.getbuffer())
            (folder / "details.json").write_text(json.dumps(details))

        streams = thread_count()
        keep_freed_memory()
        with prepared_folder(name, [key, arithmetic()], ["openvino"], prepare) as folder:
            self.details: Details = json.loads((folder / "details.json").read_text())
            self._mapped = np.memmap(folder / "network.blob", np.uint8, "c")
            blob = openvino().Tensor(self._mapped, shared_memory=True)
            compiled = core().import_model(blob, "CPU", _one_core_each(streams))
        self._idle: SimpleQueue[Any] = SimpleQueue()
        for _ in range(streams):
            self._idle.put(compiled.create_infer_request())
        _report(self.details["precision"])

    def map(self, batches: list[NDArray[Any]]) -> list[NDArray[Any]]:
        """Run the batches on whichever cores are free."""
        if len(batches) == 1:
            return [self(batches[0])]
        with ThreadPoolExecutor(thread_count()) as threads:
            return list(threads.map(self, batches))

    def __call__(self, batch: NDArray[Any]) -> NDArray[Any]:
        request = self._idle.get()
        try:
            request.start_async(batch, share_inputs=True)
            request.wait()
            return np.array(request.get_output_tensor().data)
        finally:
            self._idle.put(request)


def _one_core_each(streams: int) -> dict[str, Any]:
    return precision_option() | {
        "NUM_STREAMS": streams,
        "INFERENCE_NUM_THREADS": streams,
        "ENABLE_HYPER_THREADING": True,
        "ENABLE_CPU_PINNING": False,  # Every process would pin itself to the same first cores.
    }


@cache
def _report(precision: str) -> None:
    log.info(f"running OpenVINO models on the CPU in {precision}")
