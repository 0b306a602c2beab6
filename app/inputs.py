"""What a program may hand in as an article or an image, turned into a corpus's entries."""

import io
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from standfirst.data.corpora import locate_corpus, scan
from standfirst.data.corpora.entry import Entry
from standfirst.data.corpora.tables import record_cells, row_entry
from standfirst.data.errors import StandfirstError
from standfirst.data.settings.corpus import Columns

Location = str | os.PathLike[str]
ArticleInput = Location | Mapping[str, Any]
ImageInput = Location | bytes | Image.Image


@dataclass(frozen=True)
class Source:
    """One input."""

    entries: Callable[[], Iterable[Entry]]
    path: str | None = None  # as it was given, if it is on disk


def _on_disk(location: Location, columns: Columns) -> Source:
    path = os.fspath(location)
    locate_corpus(path)
    return Source(lambda: scan(path, columns), path)


def article_source(item: ArticleInput, number: int, columns: Columns) -> Source:
    if isinstance(item, str) and len(item.split()) > 1 and not _is_path(item):
        item = {"text": item}
    if isinstance(item, str | os.PathLike):
        return _on_disk(item, columns)
    if not isinstance(item, Mapping):
        raise StandfirstError(
            f"an article is a path, a text or a dictionary, not {type(item).__name__}: "
            "pass several as separate arguments"
        )
    cells = record_cells({"id": str(number), **item}, columns)
    images = cells.get("images") or []
    images = images if isinstance(images, list | tuple) else [images]
    cells["images"] = [_image_cell(image, index) for index, image in enumerate(images)]
    entry = row_entry(cells, f"input {number}", Path.cwd())
    return Source(lambda: [entry])


def image_source(item: ImageInput, number: int, columns: Columns) -> Source:
    if isinstance(item, str | os.PathLike):
        return _on_disk(item, columns)
    return article_source({"images": [_image_cell(item, number)]}, number, Columns())


def _is_path(text: str) -> bool:
    """Tell a file's name from a text. A missing file with a space in its name is no article."""
    return os.path.exists(text) or (
        "\n" not in text and Path(text).suffix[1:].isalnum() and len(text) < 200
    )


def _image_cell(image: object, number: int) -> object:
    if isinstance(image, Image.Image):
        buffer = io.BytesIO()
        image.save(buffer, "TIFF", compression="raw", exif=image.getexif())  # It holds every mode.
        return {
            "bytes": buffer.getvalue(),
            "path": getattr(image, "filename", "") or f"image-{number}",
        }
    return os.fspath(image) if isinstance(image, os.PathLike) else image
