"""Caption data sets in COCO's or TextCaps' JSON. Each image is an article with no text."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from standfirst.data.corpora.entry import OUTSIDE, Entry, refused
from standfirst.data.corpora.rows import Table, row_entry
from standfirst.data.corpora.walk import belongs_to
from standfirst.data.errors import BadInput, one_line

_Images = dict[tuple[str, str], list[str]]  # captions, by the image's path and its split


def is_captioned(document: object) -> bool:
    return isinstance(document, dict) and any(
        isinstance(rows := document.get(name), list)
        and any(isinstance(row, dict) and field in row for row in rows[:100])
        for name, field in [("annotations", "caption"), ("data", "image_path")]
    )


def scan_captioned(table: Table, document: dict[str, Any]) -> Iterator[Entry]:
    path, root = table.path, table.finder.root
    try:
        images = _coco(document) if "annotations" in document else _textcaps(document)
    except (KeyError, TypeError) as error:
        raise BadInput(f"{path}: its COCO or TextCaps JSON lacks {one_line(error)}") from None
    # COCO's captions_val2017.json describes val2017/, beside the folder that it lies in.
    subset = re.split("[_.]", path.name.removesuffix(".gz"))[-2]
    places = ["images", "", subset, f"images/{subset}"]
    folders = [base / place for base in (path.parent, path.parent.parent) for place in places]
    if path.parent.name.lower() != "annotations" and not path.parent.parent.is_relative_to(root):
        folders.remove(path.parent.parent)  # Anything may lie there.
    for (name, split), captions in images.items():
        folder, found = _locate(name.replace("\\", "/").replace("\0", ""), folders)
        where = f"{path}, {name}"
        # Its own name may not lead out of the folder in which it was looked for.
        if belongs_to(folder, folder / found) or belongs_to(root, folder / found):
            cells = {"id": name, "images": [found], "captions": [captions]}
            yield row_entry(cells, where, folder, split or table.split, table.finder, str(path))
        else:
            yield refused(where, OUTSIDE)


def _coco(document: dict[str, Any]) -> _Images:
    captions = defaultdict(list)
    for row in document["annotations"]:
        captions[str(row["image_id"])].append(row["caption"])
    return {(str(row["file_name"]), ""): captions[str(row["id"])] for row in document["images"]}


def _textcaps(document: dict[str, Any]) -> _Images:
    """Join the rows: there is one a caption, with all of its image's references."""
    images: _Images = defaultdict(list)
    for row in document["data"]:
        known = images[str(row["image_path"]), row.get("set_name") or ""]
        captions = row.get("reference_strs") or [row.get("caption_str")]
        known += [caption for caption in captions if caption and caption not in known]
    return images


def _locate(name: str, folders: list[Path]) -> tuple[Path, str]:
    """Find an image's folder and name. TextCaps says train/x.jpg for train_images/x.jpg."""
    given = PurePosixPath(name)
    for spelling in name, f"{given.parent}_images/{given.name}", given.name:
        for folder in folders:
            if os.path.isfile(os.path.join(folder, spelling)):
                return folder, spelling
    return folders[1], name
