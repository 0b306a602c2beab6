"""Where the stages' stores lie: in a folder, or in scratch space that ends with the process."""

import mmap
import os
import tempfile
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import pyarrow as pa

from standfirst.data.store.keys import digest
from standfirst.data.store.shards import Failure, Store, seconds_of, write_batch

_MOST_IN_MEMORY = 32 << 20


class Cache:
    """With no folder, or one that is read-only, new rows are kept in scratch space."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self.is_durable = folder is not None and is_writable(folder)
        self._stores: dict[str, Store] = {}

    def store(self, stage: str, settings: Mapping[str, Any]) -> Store:
        key = digest(stage, settings)
        if key not in self._stores:
            kind = Store if self.is_durable else ScratchStore
            self._stores[key] = kind(self.folder or Path(os.devnull), stage, settings)
        return self._stores[key]

    def has_run(self, stage: str) -> bool:
        return self.folder is not None and any(self.folder.glob(f"{stage}/*/stage.json"))


class ScratchStore(Store):
    """Reads its folder, if there is one, and never writes to it.

    New rows are in memory, and then in files that have no name. So no user's text and no face's
    embedding is left behind, however the process ends.
    """

    def __init__(self, cache: Path, stage: str, settings: Mapping[str, Any]) -> None:
        super().__init__(cache, stage, settings)
        self._in_files: list[pa.RecordBatch] = []
        self._in_memory: list[pa.RecordBatch] = []
        self._failures: dict[str, Failure] = {}

    def shards(self) -> dict[Path, pa.RecordBatch]:
        scratch = enumerate(self._in_files + self._in_memory)
        return super().shards() | {Path(f"scratch-{number}"): batch for number, batch in scratch}

    def failures(self) -> dict[str, Failure]:
        return super().failures() | self._failures

    def running(self, part: tuple[int, int]) -> AbstractContextManager[None]:
        return nullcontext()

    def commit(self, batch: pa.RecordBatch, seconds: float = 0) -> None:
        self._in_memory.append(batch.replace_schema_metadata({"seconds": str(seconds)}))
        if sum(held.nbytes for held in self._in_memory) < _MOST_IN_MEMORY:
            return
        with tempfile.TemporaryFile() as file:
            took = sum(map(seconds_of, self._in_memory))
            write_batch(file, pa.concat_batches(self._in_memory), took)
            file.flush()
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._in_files.append(pa.ipc.open_file(pa.py_buffer(mapped)).get_batch(0))
        self._in_memory = []

    def record(self, failures: Mapping[str, Failure]) -> None:
        self._failures |= failures

    def merge_small_shards(self) -> None:
        """Do nothing: `commit` has merged them."""


def is_writable(folder: Path) -> bool:
    """Tell whether files can be made in a folder, which need not exist yet."""
    nearest = next(path for path in [folder, *folder.absolute().parents] if path.exists())
    return os.access(nearest, os.W_OK)
