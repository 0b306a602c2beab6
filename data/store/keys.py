"""Content hashes: the keys of rows and the fingerprints of stages."""

import json
import os
from contextlib import suppress
from pathlib import Path

import xxhash

from standfirst.data.store.atomic import write_text

KEY_LENGTH = 32


def digest_bytes(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)


def digest(*parts: object) -> str:
    """Hash any JSON values. Paths count as their text, and bytes as their hash."""
    return digest_bytes(json.dumps(parts, sort_keys=True, default=_plain).encode())


def _plain(value: object) -> str:
    return digest_bytes(value) if isinstance(value, bytes) else str(value)


def stamp(path: Path | str) -> tuple[int, int, int] | None:
    """Return what changes whenever a file does, without reading it; None if it is absent.

    The change time catches an edit that keeps the size and restores the modification time.
    """
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def hash_file(path: Path) -> str:
    hasher = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            hasher.update(block)
    return hasher.hexdigest()


def digest_file(path: Path) -> str:
    """Hash a large file, and read it again only when its stamp has changed."""
    from platformdirs import user_cache_path  # The models run without it.

    memo = user_cache_path("standfirst") / "digests" / digest(path.resolve(), stamp(path))
    if memo.exists():
        return memo.read_text()
    content = hash_file(path)
    with suppress(OSError):  # A read-only home folder costs time, and nothing else.
        write_text(memo, content)
    return content


def bucket(text: str, buckets: int) -> int:
    """Return a stable, evenly spread number below `buckets`."""
    return int(digest(text), 16) % buckets
