"""Opening a user's file, gzipped or not."""

import gzip
from pathlib import Path
from typing import IO, Any


def open_file(path: Path, mode: str = "rt", newline: str | None = None) -> IO[Any]:
    """Text is UTF-8, with or without a byte-order mark."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    file: IO[Any] = opener(
        path, mode, encoding="utf-8-sig" if "t" in mode else None, newline=newline
    )
    return file
