"""Opening a user's file, gzipped or not, and turning its bytes into text."""

import gzip
import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from standfirst.data.errors import BadInput

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what editors and Excel write, the likeliest first
_MOST_CHAOS = 1.0  # Text in another legacy encoding looks worse than this as Windows-1252.
_SAMPLE_BYTES = 1 << 18
_LONGEST_LINE = 256 << 20
_UNKNOWN_ENCODING = "it is not UTF-8, UTF-16 or Windows-1252 text: save it as UTF-8"
_LONE_RETURN = re.compile(r"\r(?!\n)")


def open_bytes(path: Path) -> IO[bytes]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    file: IO[bytes] = opener(path, "rb")
    return file


@contextmanager
def open_text(path: Path, newline: str | None = None) -> Iterator[IO[str]]:
    """Open a text file of any size as a stream, without its byte-order mark."""
    with open_bytes(path) as file:
        encoding = encoding_of(_telling_sample(file))
        file.seek(0)
        try:
            yield io.TextIOWrapper(file, _without_mark(encoding), newline=newline)
        except UnicodeError:
            raise BadInput(_UNKNOWN_ENCODING) from None


def decode(content: bytes) -> str:
    """Return a whole file's text, without its byte-order mark."""
    return content.decode(_without_mark(encoding_of(content)))


def encoding_of(content: bytes) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    likely = [match for match in matches if match.encoding != "cp1252" or match.chaos < _MOST_CHAOS]
    if not likely:
        raise BadInput(_UNKNOWN_ENCODING)
    return min((match.encoding for match in likely), key=_ENCODINGS.index)


def with_line_feeds(text: str) -> str:
    """Make old Macintosh line ends usual ones, and leave every character at its offset."""
    return _LONE_RETURN.sub("\n", text)


def _without_mark(encoding: str) -> str:
    return "utf_8_sig" if encoding == "utf_8" else encoding


def _telling_sample(file: IO[bytes]) -> bytes:
    """Return the first block that is not ASCII, up to the end of a line."""
    while block := file.read(_SAMPLE_BYTES):
        if not block.isascii():
            block += file.readline(_LONGEST_LINE)
            # In UTF-16 a line feed has a second byte.
            return block + file.read(1) if b"\0" in block and len(block) % 2 else block
    return b""
