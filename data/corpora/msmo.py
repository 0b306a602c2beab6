"""The MSMO release: data1 to data20, valid_data and test_data, whole or in part."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from standfirst.data.corpora.entry import (
    IMAGE_SUFFIXES,
    Draft,
    Entry,
    ImageRef,
    read_source,
    read_text,
)
from standfirst.data.errors import BadInput
from standfirst.data.files import decode
from standfirst.data.store.keys import digest_bytes

_MARKER = re.compile(r"^[ \t]*@(title|body|summary)\b:?", re.IGNORECASE | re.MULTILINE)
_PART = re.compile(r"data(\d+)|(valid|test)_data", re.IGNORECASE)
_ANNOTATION = "image_annotation.txt"
_WRAPPERS = 3  # folders that unpacking the archives may have left around a part
_SUFFIXES = {suffix[1:] for suffix in IMAGE_SUFFIXES} | {"caption"}

# For each article: the ends of its files' names (such as "1.jpg"), each followed by its stamp.
_Files = dict[str, list[str]]


def find_parts(root: Path, depth: int = _WRAPPERS) -> list[Path]:
    """Return the folders at or below `root` that have an `article` folder in MSMO's format."""
    if (articles := _child(root, "article")) and articles.is_dir():
        with os.scandir(articles) as files:
            texts = (Path(f.path) for f in files if _is_article(f.name))
            if _PART.fullmatch(root.name) or any(map(_looks_marked, islice(texts, 10))):
                return [root]
    if not depth:
        return []
    with os.scandir(root) as children:
        folders = [Path(c.path) for c in children if c.is_dir() and c.name[0] not in "._"]
    return [part for folder in sorted(folders) for part in find_parts(folder, depth - 1)]


def scan(root: Path, parts: list[Path]) -> Iterator[Entry]:
    gold: dict[str, list[str]] = {}
    for folder in {root.parent, root, *parts, *(part.parent for part in parts)}:
        if annotation := _child(folder, _ANNOTATION):
            gold |= read_annotation(annotation)
    for part in parts:
        split, subset = _split_of(part)
        folders = [str(_child(part, name) or part / name) for name in ("article", "img", "caption")]
        images, captions = _files_by_article(folders[1]), _files_by_article(folders[2])
        for name, stamp in sorted(_stamps(folders[0])):
            if _is_article(name):
                article = name[:-4]
                photos, texts = images.get(article, []), captions.get(article, [])
                picks = gold.get(article, [])
                signature = "/".join([folders[0], name, stamp, *photos, *texts, *picks])
                read = partial(_read, folders, name, photos[::2], texts[::2], picks, split, subset)
                yield Entry(digest_bytes(os.fsencode(signature)), f"{folders[0]}/{name}", read)


def read_annotation(path: Path) -> dict[str, list[str]]:
    """Return each article's gold images in the annotators' order, by the hash in their names."""
    try:
        names = re.split(r"[\s,;\"']+", decode(read_source(path)))
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    gold = defaultdict(list)
    for name in names:
        if article := name.rpartition("_")[0]:
            gold[article].append(name)
    return dict(gold)


def _read(
    folders: list[str],
    name: str,
    images: list[str],
    captions: list[str],
    gold: list[str],
    split: str,
    subset: int | None,
) -> Draft:
    _, *pieces = _MARKER.split(read_text(Path(folders[0], name)))
    if not pieces:
        raise BadInput("it has no @title, @body or @summary line")
    sections = defaultdict(list)
    for marker, content in zip(pieces[::2], pieces[1::2], strict=True):
        sections[marker.lower()].append(content.strip())
    article = name[:-4]
    caption_of = {_number(end): Path(folders[2], f"{article}_{end}") for end in captions}
    refs = [
        ImageRef(
            f"{article}_{end}",
            f"{folders[1]}/{article}_{end}",
            caption=_caption(caption_of.get(_number(end))),
        )
        for end in sorted(images, key=_number)
    ]
    by_stem = {ref.name.rpartition(".")[0]: ref.name for ref in refs}
    return Draft(
        id=article,
        title=" ".join(sections["title"]),
        text="\n".join(sections["body"]),
        summary=[" ".join(highlight.split()) for highlight in sections["summary"]],
        images=refs,
        gold_images=[by_stem.get(image.rpartition(".")[0], image) for image in gold],
        split=split,
        subset=subset,
        tokenized=True,
        source=f"{folders[0]}/{name}",
    )


def _caption(path: Path | None) -> str:
    # A stray byte in a caption is not worth the article.
    return path.read_text(encoding="utf-8-sig", errors="replace") if path else ""


def _number(end: str) -> int:
    return int(end.partition(".")[0])


def _stamps(folder: str) -> Iterator[tuple[str, str]]:
    """Yield names and stamps, and do little else: a rerun on two million files is this loop."""
    if not os.path.isdir(folder):
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        for name in os.listdir(descriptor):
            try:
                status = os.stat(name, dir_fd=descriptor)
                yield name, f"{status.st_size}:{status.st_ctime_ns}"
            except FileNotFoundError:  # a broken link
                yield name, ""
    finally:
        os.close(descriptor)


def _files_by_article(folder: str) -> _Files:
    files: _Files = defaultdict(list)
    numbered: dict[str, bool] = {}
    for name, stamp in sorted(_stamps(folder)):
        article, _, end = name.rpartition("_")
        if end not in numbered:
            number, _, suffix = end.partition(".")
            numbered[end] = number.isdecimal() and suffix.lower() in _SUFFIXES
        if numbered[end]:
            files[article] += (end, stamp)
    return files


def _split_of(part: Path) -> tuple[str, int | None]:
    for name in part.parts[::-1][:_WRAPPERS]:
        if found := _PART.fullmatch(name):
            return ("train", int(found[1])) if found[1] else (found[2], None)
    return "", None


def _child(folder: Path, name: str) -> Path | None:
    spellings = (folder / spelling for spelling in (name, name.capitalize(), name.upper()))
    return next((path for path in spellings if os.path.exists(path)), None)


def _is_article(name: str) -> bool:
    return name[-4:].lower() == ".txt" and name[0] != "."


def _looks_marked(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return bool(_MARKER.search(file.read(4096)))
