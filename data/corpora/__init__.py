"""Corpus readers. `scan` recognises a corpus from its path."""

import json
import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from standfirst.data.corpora import msmo
from standfirst.data.corpora.captioned import is_captioned, scan_captioned
from standfirst.data.corpora.entry import (
    IMAGE_SUFFIXES,
    Entry,
    kind_of,
    natural_order,
    read_source,
    refused,
    split_in_name,
)
from standfirst.data.corpora.files import DOCUMENT_SUFFIXES, TEXT, companion_images, file_entry
from standfirst.data.corpora.tables import TABLE_READERS, json_lines, json_list, scan_table
from standfirst.data.errors import BadInput, StandfirstError, utf8_required
from standfirst.data.settings.corpus import Columns
from standfirst.data.store.work_folder import MARKER

_LARGEST_JSON = 256 << 20  # It is read whole, unlike JSON Lines.
_NO_ARTICLE = re.compile(r"\.|(readme|licen[cs]e)(\.\w+)?$|cache-\w+\.arrow$", re.IGNORECASE)
_NO_ARTICLES_INSIDE = re.compile(r"\.|__MACOSX$|node_modules$|.*_files$")
_KINDS = "MSMO, COCO, TextCaps, JSON Lines, CSV, Parquet, Arrow, HTML, Markdown, text or images"


def locate_corpus(name: str) -> Path:
    """A path, or a data set that the hub's client has already put on this machine."""
    if os.path.exists(name):
        return Path(name)
    if (
        not (found := re.fullmatch(r"(\w[\w.-]*/[\w.-]+)(?:/(.+))?", name))
        or kind_of(Path(name)) in TABLE_READERS
    ):
        raise StandfirstError(f"{name} does not exist")
    from huggingface_hub import constants

    repository = Path(constants.HF_HUB_CACHE, "datasets--" + found[1].replace("/", "--"))
    if (repository / "refs/main").exists():
        snapshot = repository / "snapshots" / (repository / "refs/main").read_text().strip()
        if (snapshot / (found[2] or "")).exists():
            return snapshot / (found[2] or "")
    raise StandfirstError(
        f"{name} does not exist; if it is a data set on the hub, fetch it first with: "
        f"hf download {found[1]} --repo-type dataset"
    )


def scan(name: str, columns: Columns) -> Iterator[Entry]:
    path = locate_corpus(name).absolute()
    kind = kind_of(path)
    if path.is_dir():
        parts = msmo.find_parts(path)
        return msmo.scan(path, parts) if parts else _scan_folder(path, columns)
    if kind == ".json":
        return _scan_json(path, columns)
    if kind in TABLE_READERS:
        return scan_table(path, TABLE_READERS[kind], columns, "")
    if kind in DOCUMENT_SUFFIXES | IMAGE_SUFFIXES:
        companions = companion_images(path.parent.iterdir() if kind in TEXT else [])
        return iter([file_entry(path, path.parent, name, companions)])
    raise StandfirstError(f"cannot tell what {name} is: a corpus is {_KINDS}")


def _scan_json(path: Path, columns: Columns) -> Iterator[Entry]:
    """COCO, TextCaps, a list of articles, one article, or JSON Lines under another name."""
    try:
        with utf8_required("it"):
            document = json.loads(read_source(path, _LARGEST_JSON).decode("utf-8-sig"))
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    except (json.JSONDecodeError, RecursionError) as error:
        if getattr(error, "msg", "") != "Extra data":
            raise BadInput(f"{path}: it is not valid JSON: {error}") from None
        return scan_table(path, json_lines, columns, "")
    if is_captioned(document):
        return scan_captioned(path, document)
    return scan_table(path, partial(json_list, document), columns, "")


def _scan_folder(root: Path, columns: Columns) -> Iterator[Entry]:
    """Its tables, caption files and documents; or, if it has none, each image as an article."""
    files = list(_walk(root))
    companions = companion_images(files)
    kinds = TABLE_READERS.keys() | DOCUMENT_SUFFIXES
    sources = [path for path in files if kind_of(path) in kinds or _holds_captions(path)]
    sources = sources or [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
    if not sources:
        raise StandfirstError(f"{root} holds no corpus: expected {_KINDS}")
    for path in sources:
        name, kind = path.relative_to(root).as_posix(), kind_of(path)
        try:
            if kind == ".json":
                yield from _scan_json(path, columns)
            elif kind in TABLE_READERS:
                yield from scan_table(path, TABLE_READERS[kind], columns, split_in_name(name))
            else:
                yield file_entry(path, root, name, companions)
        except BadInput as error:  # It may be an attachment among documents.
            yield refused(str(path), str(error).removeprefix(f"{path}: "))


def _holds_captions(path: Path) -> bool:
    """Folders hold JSON of all sorts, such as COCO's far larger files of outlines."""
    try:
        content = read_source(path, _LARGEST_JSON) if kind_of(path) == ".json" else b""
    except BadInput:
        return "caption" in path.name.lower()  # Then it is reported.
    pairs = [(b'"annotations"', b'"caption"'), (b'"data"', b'"image_path"')]
    return any(table in content and field in content for table, field in pairs)


def _walk(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        if MARKER in names and folder != str(root):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not _NO_ARTICLES_INSIDE.match(name))
        for name in sorted(names, key=natural_order):
            if not _NO_ARTICLE.match(name) and os.path.isfile(os.path.join(folder, name)):
                yield Path(folder, name)
