"""From a table's row to a draft: which column is which, and what its cells mean."""

import ast
import json
import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

from standfirst.data.corpora.entry import NOT_FETCHED, URL, Draft, ImageRef
from standfirst.data.errors import BadInput
from standfirst.data.settings.corpus import Columns
from standfirst.data.store.keys import digest, digest_bytes

USUAL_NAMES = {
    "id": "id article_id doc_id post_id guid uid slug".split(),
    "title": "title headline heading".split(),
    "text": "text body article content document article_text body_text full_text story".split(),
    "summary": "summary highlights abstract excerpt standfirst synopsis teaser".split(),
    "images": "images image image_paths image_path image_files image_file image_urls image_url "
    "photos photo pictures picture img file_name".split(),
    "captions": "captions caption image_captions image_caption alt alt_text".split(),
    "gold_images": "gold_images gold_image lead_image".split(),
    "split": "split set partition".split(),
}
_PATH_SEPARATOR = re.compile(r"[|;\n]|(?:(?<=\.[a-zA-Z]{3})|(?<=\.[a-zA-Z]{4})),")


def matching_columns(header: Iterable[str], columns: Columns) -> dict[str, list[str]]:
    """For each field, the header's columns that may hold it."""
    spelled = [(_plain(name), name) for name in header]
    chosen = {field: _plain(name) for field, name in columns if name}
    matches = {}
    for field, usual in USUAL_NAMES.items():
        free = [_plain(name) for name in usual if _plain(name) not in chosen.values()]
        for wanted in [[chosen[field]]] if field in chosen else [free[:1], free]:
            if found := [name for plain, name in spelled if plain in wanted]:
                matches[field] = found
                break
    return matches


@lru_cache(maxsize=256)
def map_columns(header: tuple[str, ...], columns: Columns, whole: bool = True) -> dict[str, str]:
    """The column of each field. `whole` is false for a JSON line, which may leave fields out."""
    matches = matching_columns(header, columns)
    listed = ", ".join(name for name in header if name)[:200]
    for field, name in columns:
        if name and whole and field not in matches:
            raise BadInput(f"columns.{field} is '{name}', but the columns are: {listed}")
        if len(found := matches.get(field, [])) > 1:
            raise BadInput(
                f"both '{found[0]}' and '{found[1]}' could be the {field}: "
                f"choose with --set columns.{field}=NAME"
            )
    if not {"text", "images"} & matches.keys():
        raise BadInput(
            f"no text or images column among: {listed}; name it with --set columns.text=NAME"
        )
    return {field: found[0] for field, found in matches.items()}


def row_draft(cells: Mapping[str, Any], folder: Path, split: str = "") -> Draft:
    """`cells` is keyed by field. Relative image paths start from `folder`."""
    images = _as_list(cells.get("images"), folder)
    captions = _captions(cells.get("captions"), len(images))
    refs = [
        replace(_image(image, "".join(own[:1]), folder), more_captions=own[1:])
        for image, own in zip_longest(images, captions[: len(images)], fillvalue=())
        if image
    ]
    title, text = _as_text(cells.get("title")), _as_text(cells.get("text"))
    summary = cells.get("summary")
    return Draft(
        id=_as_text(cells.get("id")).strip() or digest(title, text, [r.name for r in refs])[:16],
        title=title,
        text=text,
        summary=_as_text(summary).splitlines(),
        images=refs,
        gold_images=[_gold(gold, refs) for gold in _as_list(cells.get("gold_images"), folder)],
        split=_as_text(cells.get("split")).strip() or split,
    )


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _as_text(cell: object) -> str:
    if isinstance(cell, list):
        return "\n".join(map(_as_text, cell))
    if isinstance(cell, dict | bytes):
        raise BadInput(f"a cell holds {type(cell).__name__} where text belongs")
    return "" if cell is None or (isinstance(cell, float) and math.isnan(cell)) else str(cell)


def _written_list(cell: str) -> list[Any] | None:
    """A list in a text cell, as JSON or as pandas writes it."""
    if cell.startswith("[") and cell.endswith("]"):
        for parse in (json.loads, ast.literal_eval):
            try:
                return list(parse(cell))
            except (ValueError, SyntaxError, RecursionError):
                continue
    return None


def _as_list(cell: Any, folder: Path) -> list[Any]:
    if isinstance(cell, dict) and isinstance(cell.get("path"), list):  # a struct of lists
        return [dict(zip(cell, values, strict=True)) for values in zip(*cell.values(), strict=True)]
    if isinstance(cell, list):
        return cell
    if isinstance(cell, dict | bytes | int):
        return [cell]
    text = _as_text(cell).strip()
    if os.path.isfile(folder / text):
        return [text]
    written = _written_list(text)
    if written is not None:
        return written
    return [name.strip() for name in _PATH_SEPARATOR.split(text) if name.strip()]


def _captions(cell: object, images: int) -> list[tuple[str, ...]]:
    """For each image, its own. A lone image has them all."""
    if not isinstance(cell, list):
        text = _as_text(cell).strip()
        splits = (text.split(separator) for separator in "|\n;")
        cell = _written_list(text) or next((s for s in splits if len(s) == images), [text])
    lists = [own if isinstance(own, list) else [own] for own in cell]
    if images == 1:
        lists = [[caption for own in lists for caption in own]]
    return [tuple(text for text in map(_as_text, own) if text.strip()) for own in lists]


def _image(cell: Any, caption: str, folder: Path) -> ImageRef:
    content = cell if isinstance(cell, bytes) else None
    if isinstance(cell, dict):  # the Image feature of `datasets`, or an object in a JSON line
        content, caption = cell.get("bytes"), caption or _as_text(cell.get("caption"))
        cell = cell.get("path") or cell.get("src") or cell.get("url")
    if isinstance(content, bytes):
        name = cell if isinstance(cell, str) else f"image-{digest_bytes(content)[:12]}"
        return ImageRef(name, content=content, caption=caption)
    if not isinstance(cell, str):
        raise BadInput(f"an image must be a path or bytes, not {str(cell)[:40]}")
    if URL.match(cell):
        return ImageRef(cell, problem=NOT_FETCHED, caption=caption)
    return ImageRef(cell, os.path.join(folder, _portable(cell)), caption=caption)


def _portable(name: str) -> str:
    return name.strip().replace("\\", "/")


def _gold(cell: Any, images: list[ImageRef]) -> str:
    """A gold image by the name that the article gives it, however the cell spells that."""
    if isinstance(cell, int):
        raise BadInput(f"gold_images holds the number {cell}: give the image's path")
    name = _image(cell, "", Path()).name
    for spell in (os.path.normpath, os.path.basename):
        same = {i.name for i in images if spell(_portable(i.name)) == spell(_portable(name))}
        if len(same) == 1:
            return same.pop()
    return name
