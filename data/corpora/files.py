"""Articles that are files: plain text, Markdown, saved pages, and images on their own."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from standfirst.data.corpora.entry import (
    IMAGE_SUFFIXES,
    Draft,
    Entry,
    ImageRef,
    kind_of,
    natural_order,
    read_text,
    refused,
)
from standfirst.data.corpora.markdown import read_markdown
from standfirst.data.corpora.pages import page_images, read_page
from standfirst.data.errors import BadInput
from standfirst.data.store.keys import digest, stamp

TEXT, MARKDOWN, PAGE = {".txt", ".text"}, {".md", ".markdown"}, {".html", ".htm", ".xhtml"}
DOCUMENT_SUFFIXES = TEXT | MARKDOWN | PAGE


def companion_images(files: Iterable[Path]) -> dict[Path, list[Path]]:
    """story.jpg, story_1.jpg and story-2.png belong to story.txt. Keyed by the path to `story`."""
    companions = defaultdict(list)
    for path in sorted(files, key=lambda path: natural_order(path.name)):
        if path.suffix.lower() in IMAGE_SUFFIXES:
            for stem in {path.stem, re.sub(r"[_-][0-9]+$", "", path.stem)}:
                companions[path.parent / stem].append(path)
    return companions


def file_entry(path: Path, root: Path, name: str, companions: dict[Path, list[Path]]) -> Entry:
    """`name`, the path as the user knows it, is the article's id."""
    kind = kind_of(path)
    try:
        if kind in PAGE:
            images, read = page_images(path, root), partial(read_page, path, root, name)
        elif kind in MARKDOWN:
            read = partial(read_markdown, path, root, name)
            images = read().images
        elif kind in TEXT:
            own = companions.get(path.with_suffix(""), [])
            images = [ImageRef(Path(name).with_name(p.name).as_posix(), str(p)) for p in own]
            read = partial(_read_plain, path, name, images)
        else:
            images = [ImageRef(name, str(path))]
            read = partial(Draft, name, images=images)
    except BadInput as error:
        return refused(str(path), str(error))
    stamps = [(image.path, stamp(image.path)) for image in images if image.path]
    return Entry(digest(path, name, stamp(path), stamps), str(path), read)


def _read_plain(path: Path, article_id: str, images: list[ImageRef]) -> Draft:
    return Draft(article_id, text=read_text(path), images=images)
