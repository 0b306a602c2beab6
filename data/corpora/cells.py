"""What a table's cells mean: text, lists, images and captions, however they were written."""

import ast
import json
import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from standfirst.data.corpora.entry import URL, ImageRef
from standfirst.data.errors import BadInput
from standfirst.data.store.keys import digest_bytes

Find = Callable[[str], ImageRef]
_PATH_SEPARATOR = re.compile(r"[|;\n]|(?:(?<=\.[a-zA-Z]{3})|(?<=\.[a-zA-Z]{4})),")
_LONGEST_PYTHON_LIST = 1_000_000  # characters: Python's parser takes 100 times their memory


def as_text(cell: object) -> str:
    if isinstance(cell, list):
        return "\n".join(map(as_text, cell))
    if isinstance(cell, dict | bytes):
        raise BadInput(f"a cell holds {type(cell).__name__} where text belongs")
    return "" if cell is None or (isinstance(cell, float) and math.isnan(cell)) else str(cell)


def as_prose(cell: object) -> str:
    """Return a cell's text. A list of sentences or paragraphs gives a line each."""
    text = as_text(cell)
    members = _written_list(text.strip())
    if members is not None and all(isinstance(member, str) for member in members):
        return "\n".join(members)
    return text


def row_images(cells: Mapping[str, Any], folder: Path, find: Find) -> list[ImageRef]:
    """Return the `images` cell with its captions. Relative paths start from `folder`."""
    images = _as_list(cells.get("images"), folder)
    captions = _captions(cells.get("captions"), images)
    return [
        replace(_image(image, "".join(texts[:1]), folder, find), more_captions=texts[1:])
        for image, texts in zip_longest(images, captions[: len(images)], fillvalue=())
        if image
    ]


def gold_images(cell: Any, images: list[ImageRef], folder: Path, find: Find) -> list[ImageRef]:
    """Return the editor's picks. A bare file name means the article's one image of that name."""
    by_path = {os.path.normpath(_portable(image.name)): image for image in images}
    by_name: dict[str, list[ImageRef]] = {}
    for path, image in by_path.items():
        by_name.setdefault(os.path.basename(path), []).append(image)
    picks = []
    for member in _as_list(cell, folder):
        if isinstance(member, int):
            raise BadInput(f"gold_images holds the number {member}: give the image's path")
        if member:
            pick = _image(member, "", folder, find)
            path = os.path.normpath(_portable(pick.name))
            namesakes = by_name.get(os.path.basename(path), [])
            if len(namesakes) == 1 and not (pick.path and os.path.isfile(pick.path)):
                pick = namesakes[0]
            picks.append(by_path.get(path, pick))
    return picks


def _written_list(cell: str) -> list[Any] | None:
    """Return the list in a text cell, written as JSON or as pandas and NumPy write it."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    try:
        return list(json.loads(cell))
    except (ValueError, RecursionError):
        if len(cell) > _LONGEST_PYTHON_LIST:
            return None
    # NumPy puts no commas between strings, which Python would join into one.
    string = r"""('(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")(\s++(?=['"]))?"""
    with_commas = re.sub(string, lambda found: found[1] + (", " if found[2] else ""), cell)
    try:
        return list(ast.literal_eval(with_commas))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _as_list(cell: Any, folder: Path) -> list[Any]:
    """Return a cell's members. An empty one keeps its place, as its caption does."""
    if isinstance(cell, dict) and isinstance(cell.get("path"), list):  # a struct of lists
        return [dict(zip(cell, values, strict=True)) for values in zip(*cell.values(), strict=True)]
    if isinstance(cell, list):
        return cell
    if isinstance(cell, dict | bytes | int):
        return [cell]
    if not (text := as_text(cell).strip()):
        return []
    if text.startswith("data:") or os.path.isfile(os.path.join(folder, text)):
        return [text]
    written = _written_list(text)
    if written is not None:
        return written
    return [name.strip() for name in _PATH_SEPARATOR.split(text)]


def _captions(cell: object, images: list[Any]) -> list[tuple[str, ...]]:
    """Return each image's captions. A lone image has them all."""
    if not isinstance(cell, list):
        text = as_text(cell).strip()
        written = _written_list(text)
        cell = _separated(text, images) if written is None else written
    lists = [member if isinstance(member, list) else [member] for member in cell]
    if len(images) == 1:
        lists = [[caption for captions in lists for caption in captions]]
    return [tuple(text for text in map(as_text, captions) if text.strip()) for captions in lists]


def _separated(text: str, images: list[Any]) -> list[str]:
    """Split a cell of captions into one for each place among the images."""
    filled = [place for place, image in enumerate(images) if image]
    for separator in "|", "\n", ";":
        pieces = text.split(separator)
        if len(pieces) == len(images):
            return pieces
        if len(pieces) == len(filled):
            by_place = dict(zip(filled, pieces, strict=True))
            return [by_place.get(place, "") for place in range(len(images))]
    if len(filled) > 1 and "|" in text:
        pieces = text.split("|")
        if any(pieces[len(images) :]):
            raise BadInput(f"it has {len(pieces)} captions for {len(filled)} images")
        return pieces
    return [text]


def _image(cell: Any, caption: str, folder: Path, find: Find) -> ImageRef:
    content = cell if isinstance(cell, bytes) else None
    if isinstance(cell, dict):  # the Image feature of `datasets`, or an object in a JSON line
        content = cell.get("bytes")
        caption = caption or as_text(cell.get("caption") or cell.get("alt"))
        cell = cell.get("path") or cell.get("src") or cell.get("url")
    if isinstance(content, bytes):
        name = cell if isinstance(cell, str) else f"image-{digest_bytes(content)[:12]}"
        return ImageRef(name, content=content, caption=caption)
    if not isinstance(cell, str):
        raise BadInput(f"an image must be a path or bytes, not {str(cell)[:40]}")
    if URL.match(cell) or cell.startswith(("data:", "__GHOST_URL__")):
        return replace(find(cell), caption=caption)
    path = os.path.join(folder, _portable(cell))
    if cell.startswith("/") and not os.path.exists(path):  # It may start from a site's root.
        found = find(cell)
        path = found.path if found.path and os.path.isfile(found.path) else path
    return ImageRef(cell, path, caption=caption)


def _portable(name: str) -> str:
    return name.strip().replace("\\", "/")
