"""What every corpus reader yields: cheap entries, each of which can be read into a draft."""

import gzip
import io
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from standfirst.data.errors import BadInput, utf8_required
from standfirst.data.files import open_bytes
from standfirst.data.store.keys import digest

MAX_CHARACTERS = 1_000_000
MAX_SOURCE_BYTES = 64 << 20  # A page or a row may carry its images inside it.
IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .gif .webp .avif .avifs .heic .heif .tif .tiff .bmp "
    ".pgm .ppm .jp2".split()
)
URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+://|//")
_SPLIT_IN_NAME = re.compile(r"(?<![a-z])(train|validation|valid|val|dev|test)(?![a-z])")
_UNREADABLE = (
    gzip.BadGzipFile,
    EOFError,
    zlib.error,
    PermissionError,
    FileNotFoundError,
    IsADirectoryError,
)
NOT_FETCHED = "it is a URL, and reading a corpus never uses the network"


@dataclass(frozen=True)
class ImageRef:
    """An image as its article names it, with one of `path`, `content` and `problem`."""

    name: str
    path: str | None = None
    content: bytes | None = None
    problem: str | None = None
    caption: str = ""
    more_captions: tuple[str, ...] = ()  # Caption data sets have several for each image.


@dataclass
class Draft:
    """An article as its source holds it."""

    id: str
    title: str = ""
    text: str = ""
    summary: list[str] = field(default_factory=list)  # highlights, or paragraphs
    images: list[ImageRef] = field(default_factory=list)
    gold_images: list[str] = field(default_factory=list)
    split: str = ""
    subset: int | None = None
    tokenized: bool = False

    def __post_init__(self) -> None:
        if len(self.title) + len(self.text) + sum(map(len, self.summary)) > MAX_CHARACTERS:
            raise BadInput(f"it is longer than the limit of {MAX_CHARACTERS:,} characters")


class Entry(NamedTuple):
    """`key` changes whenever the draft or one of its images would. `read` can be pickled."""

    key: str
    name: str
    read: Callable[[], Draft]

    def __str__(self) -> str:
        return self.name


def refused(name: str, reason: str) -> Entry:
    """An entry that is recorded as a failed row, so that it costs only itself."""
    return Entry(digest(name, reason), name, partial(_refuse, reason))


def _refuse(reason: str) -> Draft:
    raise BadInput(reason)


def split_in_name(name: str) -> str:
    found = _SPLIT_IN_NAME.search(name.lower())
    return found[1] if found else ""


def kind_of(path: Path) -> str:
    """The suffix that says what a file holds, gzipped or not."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_source(path: Path, limit: int = MAX_SOURCE_BYTES) -> bytes:
    """A file that holds one article."""
    try:
        with open_bytes(path) as file:
            content: bytes = file.read(limit + 1)
    except _UNREADABLE as error:
        raise BadInput(f"it cannot be read: {error}") from None
    if len(content) > limit:
        raise BadInput(f"it is larger than the limit of {limit:,} bytes")
    return content


def read_text(path: Path) -> str:
    with utf8_required("it"):
        return io.TextIOWrapper(
            io.BytesIO(read_source(path, 4 * MAX_CHARACTERS)), "utf-8-sig"
        ).read()


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts photo_2 before photo_10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split("([0-9]+)", name))]
