"""What every corpus reader yields: cheap entries, each of which can be read into a draft."""

import gzip
import os
import re
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from standfirst.data.corpora.account import Account
from standfirst.data.errors import BadInput
from standfirst.data.files import decode, open_bytes
from standfirst.data.store.keys import digest, digest_bytes, stamp

MAX_CHARACTERS = 1_000_000
MAX_TEXT_BYTES = 4_000_000
MAX_SOURCE_BYTES = 64 << 20  # A page or a row may carry its images inside it.
IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .gif .webp .avif .avifs .heic .heif .tif .tiff .bmp "
    ".pgm .ppm .jp2".split()
)
URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+://|//")
# WordPress saves each upload in several sizes, and WebP plug-ins add a suffix of their own.
SIZE_SUFFIX = re.compile(r"(?:-\d{2,5}x\d{2,5}|-scaled|-rotated|@2x)++(?=\.\w+(?:\.webp)?$)")
_UNREADABLE = (
    gzip.BadGzipFile,
    EOFError,
    zlib.error,
    PermissionError,
    FileNotFoundError,
    IsADirectoryError,
)
NOT_FETCHED = "it is a URL with no local copy, and reading a corpus never uses the network"
OUTSIDE = "it lies outside the corpus folder"


@dataclass(frozen=True)
class ImageRef:
    """An image as its article names it, with one of `path`, `content` and `problem`."""

    name: str
    path: str | None = None
    content: bytes | None = None
    problem: str | None = None
    caption: str = ""
    more_captions: tuple[str, ...] = ()  # Caption data sets have several for each image.
    alt: str | None = None  # where the source tells alt text from a printed caption

    @property
    def identity(self) -> str:
        return self.path or self.name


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
    added_images: list[str] = field(default_factory=list)
    source: str = ""
    source_hash: str = ""
    # A label is taken as it is. A description may repeat a paragraph, and metadata may also be an
    # excerpt that a program cut from the text.
    summary_origin: Literal["label", "description", "metadata"] = "label"

    def __post_init__(self) -> None:
        check_length(len(self.title) + len(self.text) + sum(map(len, self.summary)))

    def set_gold(self, gold: Iterable[ImageRef]) -> None:
        """Name the editor's picks. One that the article does not show joins its images, first."""
        exact = {image.identity: image for image in reversed(self.images)}
        any_size = {SIZE_SUFFIX.sub("", identity): image for identity, image in exact.items()}
        added = []
        for pick in gold:
            image = exact.get(pick.identity) or any_size.get(SIZE_SUFFIX.sub("", pick.identity))
            if not image:
                image = exact[pick.identity] = pick
                added.append(pick)
            self.gold_images.append(image.name)
        self.images = [*added, *self.images]
        self.added_images = [image.name for image in added]


class Entry(NamedTuple):
    """`key` changes whenever the draft or one of its images would. `read` can be pickled."""

    key: str
    name: str
    read: Callable[[], Draft]
    carried: int = 0  # bytes of text and images that `read` holds, and does not read from a file
    account: Account | None = None  # of the scan that gave it, complete once that has ended

    def __str__(self) -> str:
        return self.name


def refused(name: str, reason: str) -> Entry:
    """Return an entry that is recorded as a failed row, so that it costs only itself."""
    return Entry(digest(name, reason), name, partial(_refuse, reason))


def _refuse(reason: str) -> Draft:
    raise BadInput(reason)


def check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise BadInput(f"it is longer than the limit of {MAX_CHARACTERS:,} characters")


def source_hash(content: bytes) -> str:
    """Return the hash of a document's bytes, in a form that no spreadsheet takes for a number."""
    return f"xxh-{digest_bytes(content)}"


def image_stamps(images: Iterable[ImageRef]) -> list[object]:
    """Return what changes whenever one of the images does, for an entry's key."""
    return [(image.path, stamp(image.path)) if image.path else image.problem for image in images]


def plain_name(name: str) -> str:
    """Return a column's or a key's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def kind_of(path: Path | str) -> str:
    """Return the suffix that says what a file holds, gzipped or not."""
    return os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1]


def read_source(path: Path, limit: int = MAX_SOURCE_BYTES) -> bytes:
    """Return the bytes of a file that is read whole."""
    try:
        with open_bytes(path) as file:
            content: bytes = file.read(limit + 1)
    except _UNREADABLE as error:
        raise BadInput(f"it cannot be read: {error}") from None
    if len(content) > limit:
        raise BadInput(f"it is larger than the limit of {limit:,} bytes")
    return content


def read_text(path: Path) -> str:
    return re.sub(r"\r\n?", "\n", decode(read_source(path, MAX_TEXT_BYTES)))


def natural_order(name: str) -> list[str | int]:
    """Return a sort key that puts photo_2 before photo_10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split("([0-9]+)", name))]
