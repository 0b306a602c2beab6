"""One stage's folder: immutable Arrow shards, and the rows that failed.

<cache>/<stage>/<fingerprint>/stage.json       what the fingerprint stands for
                              *.arrow          rows
                              failed/*.json    {key: {name, reason}}
"""

import json
import logging
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from standfirst.data.errors import StandfirstError
from standfirst.data.store.atomic import atomic, locked, sweep, write_json
from standfirst.data.store.keys import digest
from standfirst.data.store.rows import Rows

log = logging.getLogger(__name__)
FORMAT = 1


@dataclass(frozen=True)
class Failure:
    name: str
    reason: str


def write_shard(path: Path, batch: pa.RecordBatch, seconds: float = 0) -> None:
    """`seconds` is the time that the rows took, from which `status` projects the rest."""
    batch = batch.replace_schema_metadata({"format": str(FORMAT), "seconds": str(seconds)})
    with (
        atomic(path) as temporary,
        temporary.open("wb") as file,
        pa.ipc.new_file(file, batch.schema) as writer,
    ):
        writer.write_batch(batch)


def read_shard(path: Path) -> pa.RecordBatch:
    with pa.memory_map(str(path)) as file:
        batch = pa.ipc.open_file(file).get_batch(0)
    if int(batch.schema.metadata[b"format"]) > FORMAT:
        raise StandfirstError(f"{path} was written by a later standfirst: upgrade to read it")
    return batch


class Store:
    def __init__(self, cache: Path, stage: str, settings: Mapping[str, Any]) -> None:
        """`settings` holds all that changes the stage's output, and nothing else."""
        self.stage = stage
        self.settings = dict(settings)
        self.folder = cache / stage / digest(settings)[:16]
        self._shards: dict[Path, pa.RecordBatch] = {}

    def shards(self) -> dict[Path, pa.RecordBatch]:
        """The sound shards on disk now. A damaged one counts as absent."""
        shards = {}
        for path in sorted(self.folder.glob("*.arrow")):
            try:
                shards[path] = self._shards[path] if path in self._shards else read_shard(path)
            except (pa.ArrowInvalid, OSError) as error:
                if getattr(error, "errno", None):
                    raise  # The system's fault, not the file's.
                log.warning(f"{path} is damaged: its rows are computed again")
                with suppress(FileNotFoundError):  # Another run saw it first.
                    path.replace(path.with_suffix(".damaged"))
        self._shards = shards
        return shards

    def rows(self) -> Rows:
        return Rows(list(self.shards().values()))

    def shard_with(self, key: str) -> Path | None:
        return next((path for path, shard in self.shards().items() if key in Rows([shard])), None)

    def failures(self) -> dict[str, Failure]:
        """The last failure of each key. A key that has a row since is no longer failed."""
        paths = sorted(self.folder.glob("failed/*.json"))
        records = (json.loads(path.read_bytes()) for path in paths)
        return {key: Failure(**fields) for record in records for key, fields in record.items()}

    def commit(self, batch: pa.RecordBatch, seconds: float = 0) -> None:
        """Add rows, less any that another process has added since `shards` last looked."""
        with locked(self.folder / ".commit"):
            self._prepare()
            known = self._shards
            theirs = Rows([shard for path, shard in self.shards().items() if path not in known])
            self._shards = known  # Their rows must be left out of our later commits too.
            fresh = theirs.locate(Rows([batch]).keys) < 0
            if not np.any(fresh):
                return
            path = self.folder / f"{_unique_name()}.arrow"
            write_shard(path, batch if fresh.all() else batch.filter(fresh), seconds)
            known[path] = read_shard(path)

    def record(self, failures: Mapping[str, Failure]) -> None:
        with locked(self.folder / ".commit"):
            self._prepare()
            record = {key: asdict(failure) for key, failure in failures.items()}
            write_json(self.folder / "failed" / f"{_unique_name()}.json", record)

    def _prepare(self) -> None:
        sweep(self.folder)
        sweep(self.folder / "failed")
        if not (self.folder / "stage.json").exists():
            write_json(self.folder / "stage.json", self.settings)


def _unique_name() -> str:
    return f"{time.time_ns():x}-{uuid.uuid4().hex[:8]}"
