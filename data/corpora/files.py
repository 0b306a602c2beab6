"""Articles that are files: plain text, posts, saved pages, and images on their own."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from standfirst.data.corpora.entry import (
    IMAGE_SUFFIXES,
    OUTSIDE,
    Draft,
    Entry,
    ImageRef,
    image_stamps,
    kind_of,
    natural_order,
    read_source,
    read_text,
    refused,
    source_hash,
)
from standfirst.data.corpora.links import ImageFinder
from standfirst.data.corpora.markdown import is_markdown, plain_text
from standfirst.data.corpora.pages import page_images, read_page
from standfirst.data.corpora.posts import MARKDOWN, Post
from standfirst.data.corpora.walk import belongs_to
from standfirst.data.errors import BadInput, one_line
from standfirst.data.files import open_bytes
from standfirst.data.settings.corpus import Columns
from standfirst.data.store.keys import digest, stamp
from standfirst.data.text import is_tokenized

TEXT, PAGE = {".txt", ".text"}, {".html", ".htm", ".xhtml"}
DOCUMENT_SUFFIXES = TEXT | MARKDOWN | PAGE


@dataclass(frozen=True)
class Document:
    path: Path
    id: str  # the path as the user knows it
    finder: ImageFinder
    columns: Columns
    split: str = ""
    companions: list[Path] = field(default_factory=list)  # the images named after a text file

    def entry(self) -> Entry:
        try:
            images, read = self._images_and_reader()
        except (BadInput, ValueError, RecursionError) as error:  # from a parser, on this file alone
            return refused(str(self.path), one_line(error))
        settings = self.split, self.columns.model_dump()
        key = digest(self.path, self.id, stamp(self.path), settings, image_stamps(images))
        return Entry(key, str(self.path), partial(self._with_source, read))

    def _images_and_reader(self) -> tuple[Iterable[ImageRef], Callable[[], Draft]]:
        kind = kind_of(self.path)
        if is_post(self.path):
            post = Post.open(self.path, self.finder, self.columns)
            return list(post.possible_images()), self._read_post
        if kind in PAGE:
            read = partial(read_page, self.path, self.finder, self.id)
            return page_images(self.path, self.finder), read
        if kind in TEXT:
            images = list(map(self._companion, self.companions))
            return images, partial(self._read_plain, images)
        images = [ImageRef(self.id, str(self.path))]
        return images, partial(Draft, self.id, images=images)

    def _with_source(self, read: Callable[[], Draft]) -> Draft:
        draft = read()
        draft.source, draft.split = str(self.path), draft.split or self.split
        if not draft.source_hash and kind_of(self.path) in DOCUMENT_SUFFIXES:
            draft.source_hash = source_hash(read_source(self.path))
        return draft

    def _read_post(self) -> Draft:
        return Post.open(self.path, self.finder, self.columns).draft(self.id)

    def _read_plain(self, images: list[ImageRef]) -> Draft:
        draft = Draft(self.id, text=read_text(self.path), images=images)
        if is_markdown(draft.text) and not is_tokenized(draft.text):
            draft.text = plain_text(draft.text)
        return draft

    def _companion(self, path: Path) -> ImageRef:
        image = ImageRef(Path(self.id).with_name(path.name).as_posix(), str(path))
        if path.is_symlink() and not belongs_to(self.finder.root, path):
            return replace(image, path=None, problem=OUTSIDE)
        return image


def is_post(path: Path) -> bool:
    """Tell whether a file is Markdown, or HTML under front matter."""
    if kind_of(path) not in PAGE:
        return kind_of(path) in MARKDOWN
    try:
        with open_bytes(path) as file:
            return bool(re.match(rb"(?:\xef\xbb\xbf)?\s*(?:---|\+\+\+)\s", file.read(100)))
    except (OSError, EOFError):
        return False  # Reading it will say what is wrong.


def companion_images(names: list[str]) -> dict[str, list[str]]:
    """Return each text file's images among a folder's files, by the text's name without suffix.

    story.jpg, story_1.jpg and story-2.png belong to story.txt, unless there is a story-2.txt.
    """
    texts = {text_stem(name) for name in names if kind_of(name) in TEXT}
    if not texts:
        return {}
    companions = defaultdict(list)
    for file in map(Path, sorted(names, key=natural_order)):
        if file.suffix.lower() in IMAGE_SUFFIXES:
            stem = file.stem.casefold()
            owner = stem if stem in texts else re.sub(r"[_-][0-9]+$", "", stem)
            companions[owner].append(file.name)
    return dict(companions)


def text_stem(name: str) -> str:
    return os.path.splitext(name.casefold().removesuffix(".gz"))[0]
