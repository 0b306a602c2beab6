"""One stage's folder: immutable Arrow shards, and the rows that failed.

<cache>/<stage>/<fingerprint>/stage.json       what the fingerprint stands for
                              *.arrow          rows
                              failed/*.json    {key: {name, reason}}
"""

import json
import logging
import time
import uuid
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from standfirst.data.store.atomic import atomic, locked, sweep, write_json
from standfirst.data.store.formats import require_format
from standfirst.data.store.keys import digest
from standfirst.data.store.rows import Keys, Rows

log = logging.getLogger(__name__)

FORMAT = 1
SHARD_BYTES = 64 << 20  # A stage commits when it has so many, and smaller shards are merged.
_MOST_SMALL_SHARDS = 32  # Each is a memory map, of which Linux allows a process 65,530.


class DamagedShard(ValueError):
    """The file's bytes are not a shard."""


@dataclass(frozen=True)
class Failure:
    name: str
    reason: str


def write_batch(
    file: IO[bytes], batch: pa.RecordBatch, seconds: float = 0, replaces: Collection[Path] = ()
) -> None:
    """Write a shard. `seconds` is what its rows took, from which `status` projects the rest."""
    metadata = {"format": str(FORMAT), "seconds": str(seconds)}
    if replaces:
        metadata["replaces"] = " ".join(path.name for path in replaces)
    batch = batch.replace_schema_metadata(metadata)
    with pa.ipc.new_file(file, batch.schema) as writer:
        writer.write_batch(batch)


def write_shard(
    path: Path, batch: pa.RecordBatch, seconds: float = 0, replaces: Collection[Path] = ()
) -> None:
    with atomic(path) as temporary, temporary.open("wb") as file:
        write_batch(file, batch, seconds, replaces)


def read_shard(path: Path) -> pa.RecordBatch:
    """Map a shard into memory. A failure to map it is the system's fault, and not damage."""
    with pa.memory_map(str(path)) as file:
        try:
            batch = pa.ipc.open_file(file).get_batch(0)
        except (pa.ArrowInvalid, OSError) as error:
            raise DamagedShard(f"{path} is damaged: {error}") from None
    require_format(int(batch.schema.metadata[b"format"]), FORMAT, path)
    return batch


def seconds_of(shard: pa.RecordBatch) -> float:
    return float(shard.schema.metadata[b"seconds"])


class Store:
    """The rows of one stage under one fingerprint."""

    def __init__(self, cache: Path, stage: str, settings: Mapping[str, Any]) -> None:
        """Name the folder by `settings`, which hold all that changes the stage's output."""
        self.stage = stage
        self.settings = dict(settings)
        self.folder = cache / stage / digest(settings)[:16]
        self._shards: dict[Path, pa.RecordBatch] = {}
        self._rows = Rows()

    def shards(self) -> dict[Path, pa.RecordBatch]:
        """Return the sound shards on disk now. A damaged one counts as absent."""
        self._shards = self._on_disk()
        return self._shards

    def rows(self) -> Rows:
        batches = list(self.shards().values())
        if list(map(id, batches)) != list(map(id, self._rows.batches)):  # Its index is costly.
            self._rows = Rows(batches)
        return self._rows

    def shard_with(self, key: str) -> Path | None:
        return next((path for path, shard in self.shards().items() if key in Rows([shard])), None)

    def failures(self) -> dict[str, Failure]:
        """Return the last failure of each key, whether or not it has had a row since."""
        paths = sorted(self.folder.glob("failed/*.json"))
        records = (json.loads(path.read_bytes()) for path in paths)
        return {key: Failure(**fields) for record in records for key, fields in record.items()}

    def running(self, part: tuple[int, int]) -> AbstractContextManager[None]:
        """Make any other run of the same part wait."""
        lock = self.folder / f".run-{part[0]}-{part[1]}"
        return locked(lock, f"waiting for another run of {self.stage}")

    def commit(self, batch: pa.RecordBatch, seconds: float = 0) -> None:
        """Add rows, less any that another process has added since `shards` last looked."""
        with locked(self.folder / ".commit"):
            self._prepare()
            on_disk = self._on_disk()
            theirs = Rows([shard for path, shard in on_disk.items() if path not in self._shards])
            fresh = theirs.locate(Rows([batch]).keys) < 0
            if not np.any(fresh):
                return
            path = self.folder / f"{_unique_name()}.arrow"
            write_shard(path, batch if fresh.all() else batch.filter(fresh), seconds)
            self._shards[path] = read_shard(path)

    def record(self, failures: Mapping[str, Failure]) -> None:
        with locked(self.folder / ".commit"):
            self._prepare()
            record = {key: asdict(failure) for key, failure in failures.items()}
            write_json(self.folder / "failed" / f"{_unique_name()}.json", record)

    def merge_small_shards(self) -> None:
        """Keep the number of shards in step with their bytes, and not with a run's length."""
        with locked(self.folder / ".commit"):
            self._finish_replacing()
            while merged := _to_merge(self.folder):
                if sound := {p: shard for p in merged if (shard := self._read(p)) is not None}:
                    self._replace(sound, pa.concat_batches(list(sound.values())))

    def keep_only(self, path: Path, keys: Keys) -> None:
        """Write a shard again without the rows whose keys are not among these."""
        with locked(self.folder / ".commit"):
            shard = read_shard(path)
            self._replace({path: shard}, shard.filter(np.isin(Rows([shard]).keys, keys)))

    def _replace(self, old: Mapping[Path, pa.RecordBatch], batch: pa.RecordBatch) -> None:
        """Swap shards. The new one names the old, so that a kill cannot double any row."""
        path = self.folder / f"{_unique_name()}.arrow"
        write_shard(path, batch, sum(map(seconds_of, old.values())), old)
        if self._shards.keys() >= old.keys():  # Otherwise `commit` must take it for another's.
            self._shards[path] = read_shard(path)
        for replaced in old:
            self._shards.pop(replaced, None)
            replaced.unlink()

    def _finish_replacing(self) -> None:
        """Delete what a killed merge left. Every writer does so first, so it was the last one."""
        newest = max(self.folder.glob("*.arrow"), key=lambda p: p.stat().st_mtime_ns, default=None)
        if newest and (shard := self._read(newest)) is not None:
            for name in _replaced_by(shard):
                (self.folder / name).unlink(missing_ok=True)

    def _on_disk(self) -> dict[Path, pa.RecordBatch]:
        while True:
            try:
                found = {path: self._read(path) for path in sorted(self.folder.glob("*.arrow"))}
            except FileNotFoundError:  # Another run has just merged it into a new one.
                if any(path.is_symlink() and not path.exists() for path in self.folder.iterdir()):
                    raise
                continue
            shards = {path: shard for path, shard in found.items() if shard is not None}
            replaced = {name for shard in shards.values() for name in _replaced_by(shard)}
            return {path: shard for path, shard in shards.items() if path.name not in replaced}

    def _read(self, path: Path) -> pa.RecordBatch | None:
        try:
            return self._shards[path] if path in self._shards else read_shard(path)
        except DamagedShard:
            log.warning(f"{path} is damaged: its rows are computed again")
            with suppress(OSError):  # Another run saw it first, or the folder is read-only.
                path.replace(path.with_suffix(".damaged"))
            return None

    def _prepare(self) -> None:
        sweep(self.folder)
        sweep(self.folder / "failed")
        self._finish_replacing()
        if not (self.folder / "stage.json").exists():
            write_json(self.folder / "stage.json", self.settings)


def _to_merge(folder: Path) -> Sequence[Path]:
    """Choose the smallest shards, if there are too many, so that a row is rarely copied."""
    sizes = sorted((path.stat().st_size, path) for path in folder.glob("*.arrow"))
    small = [(size, path) for size, path in sizes if size < SHARD_BYTES]
    if len(small) <= _MOST_SMALL_SHARDS:
        return []
    most = max(_MOST_SMALL_SHARDS // 2, min(len(small) - _MOST_SMALL_SHARDS, 2000))
    fitting = np.cumsum([size for size, _ in small[:most]]) <= 4 * SHARD_BYTES
    return sorted(path for _, path in small[: fitting.sum()])


def _replaced_by(shard: pa.RecordBatch) -> list[str]:
    names = shard.schema.metadata.get(b"replaces", b"").decode().split()
    return [Path(name).name for name in names]


def _unique_name() -> str:
    return f"{time.time_ns():x}-{uuid.uuid4().hex[:8]}"
