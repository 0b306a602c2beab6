"""Writes that a kill or a full disk cannot leave half done, and locks between processes."""

import json
import logging
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

log = logging.getLogger(__name__)
_UNFINISHED = ".unfinished-"


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Give a temporary path for a file or a folder, which becomes `target` once on disk."""
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = _temporary(target)
    try:
        yield temporary
        for path in [*temporary.rglob("*"), temporary]:
            _sync(path)
        temporary.replace(target)
        _sync(target.parent)
    except OSError as error:
        if not error.filename or str(temporary) in str(error.filename):
            error.filename = str(target)
        raise
    finally:
        _delete(temporary)


def write_text(target: Path, text: str) -> None:
    with atomic(target) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_json(target: Path, value: object) -> None:
    write_text(target, json.dumps(value, indent=2, default=str) + "\n")


def remove(path: Path) -> None:
    """Delete a file or a folder so that no reader ever finds a part of it."""
    _delete(path.rename(_temporary(path)))


def sweep(folder: Path) -> None:
    """Delete what killed writers left behind. The caller holds the folder's lock."""
    for path in folder.glob(f"{_UNFINISHED}*"):
        _delete(path)


@contextmanager
def locked(path: Path, waiting: str | None = None) -> Iterator[None]:
    """Hold a lock that the system releases if the process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        if waiting:
            log.info(waiting)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _temporary(target: Path) -> Path:
    return target.with_name(_UNFINISHED + uuid.uuid4().hex)


def _delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    """Flush to the disk. Windows cannot open a folder, and flushes only a file open for writing."""
    windows = os.name == "nt"
    if windows and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if windows else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
