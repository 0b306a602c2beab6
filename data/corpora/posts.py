"""A static site's post: Markdown, MDX, Quarto or HTML, under front matter."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from standfirst.data.corpora.entry import (
    MAX_TEXT_BYTES,
    URL,
    Draft,
    ImageRef,
    kind_of,
    plain_name,
    read_source,
    source_hash,
)
from standfirst.data.corpora.front_matter import (
    SUBTITLE_KEYS,
    SUMMARY_KEYS,
    TITLE_KEYS,
    Key,
    read_front_matter,
)
from standfirst.data.corpora.image_tags import is_picture, without_templates
from standfirst.data.corpora.links import ImageFinder
from standfirst.data.corpora.markdown import plain_text, read_markdown
from standfirst.data.corpora.prose import Figure, Prose, distinct, locate
from standfirst.data.corpora.templates import QUARTO, Template
from standfirst.data.files import decode, with_line_feeds
from standfirst.data.settings.corpus import Columns

MARKDOWN = {".md", ".markdown", ".mdown", ".mkd", ".mdx", ".mdoc", *QUARTO}
_FEATURED_FILE = re.compile(r"featured?(?:[_-]image)?\.\w+", re.IGNORECASE)
_GALLERY = re.compile(r"gallery\d*|photos")  # Hugo's `images` are for previews, and not shown.


@dataclass
class Post:
    path: Path
    content: bytes
    finder: ImageFinder
    columns: Columns

    def __post_init__(self) -> None:
        self.source = decode(self.content)
        self.kind = kind_of(self.path) if kind_of(self.path) in MARKDOWN else ".html"
        text = with_line_feeds(self.source)
        self.front = read_front_matter(text, is_mdx=self.kind == ".mdx")
        self.body = text[self.front.body_start :]
        self._image_folder = self._text(["media_subpath", "img_path"]).rstrip("/")  # Chirpy's keys
        self._variables = {
            prefix + ".".join(key): value
            for key, value in self.front.values.items()
            for prefix in ("", "page.", "frontmatter.")
        }

    @classmethod
    def open(cls, path: Path, finder: ImageFinder, columns: Columns) -> "Post":
        return cls(path, read_source(path, MAX_TEXT_BYTES), finder, columns)

    @cached_property
    def template(self) -> Template:
        return Template(self.body, self.kind, self._variables)

    @cached_property
    def prose(self) -> Prose:
        return read_markdown(self.template, self.kind)

    @cached_property
    def summary_key(self) -> Key | None:
        chosen = self.columns.summary
        return self.front.filled_key([chosen] if chosen else SUMMARY_KEYS + SUBTITLE_KEYS)

    @cached_property
    def lead_key(self) -> Key | None:
        return self.front.lead_key(self.columns.gold_images)

    def renders_markdown_at(self, key: Key) -> bool:
        """Tell whether generators take this key's value for Markdown, and not for plain text."""
        return self.kind in QUARTO or plain_name(key[-1]) in ("summary", "excerpt")

    def find(self, link: str) -> ImageRef:
        if self._image_folder and not URL.match(link):
            image = self.finder.find(f"{self._image_folder}/{link.lstrip('/')}", self.path)
            if image.path and os.path.isfile(image.path):
                return replace(image, name=link)
        return self.finder.find(link, self.path)

    def possible_images(self) -> Iterator[ImageRef]:
        """Yield every image that the post may use: much quicker than finding out which it does."""
        for tag in self.template.tags:
            yield from map(self.find, tag.links)
        yield from self._gallery()
        if lead := self.lead():
            yield lead

    def figures(self) -> list[tuple[Figure, ImageRef]]:
        """Return the body's images, each as it is written and as it was found."""
        found = []
        for figure in self.prose.figures:
            is_alone = len(figure.links) == 1  # Then the author meant it, however small it is.
            image = self.find(figure.links[0]) if is_alone else locate(figure, self.find)
            if image:
                found.append((figure, image))
        return found

    def lead(self) -> ImageRef | None:
        if self.lead_key:
            link = without_templates(self.front.values[self.lead_key], self._variables)
            alt = " ".join(self.front.texts(self.front.alt_key(self.lead_key)))
            return replace(self.find(link), caption=alt, alt=alt)
        if self.path.stem == "index" and not self.columns.gold_images:  # Hugo's themes look for it.
            for name in sorted(os.listdir(self.path.parent)):
                if _FEATURED_FILE.fullmatch(name) and is_picture(name):
                    return replace(self.find(name), alt="")
        return None

    def draft(self, article_id: str) -> Draft:
        title = self._text([self.columns.title, *TITLE_KEYS])
        paragraphs = self.prose.paragraphs
        if not title and self.prose.opens_with_headline:
            title, *paragraphs = paragraphs
        images = [self._captioned(figure, image) for figure, image in self.figures()]
        named_split = self._text([self.columns.split or "split"])
        if named_split.lower() in ("true", "false"):  # a theme's switch for its layout
            named_split = ""
        draft = Draft(
            id=article_id,
            title=title,
            text="\n\n".join(paragraphs),
            summary=self.summary(),
            images=distinct([*images, *self._gallery()]),
            split=named_split,
            source_hash=source_hash(self.content),
            summary_origin="description",
        )
        if lead := self.lead():
            draft.set_gold([lead])
        return draft

    def summary(self) -> list[str]:
        texts = self.front.texts(self.summary_key)
        if self.summary_key and self.renders_markdown_at(self.summary_key):
            return plain_text("\n\n".join(texts)).split("\n\n")
        return [" ".join(text.split()) for text in texts]

    def _text(self, names: list[str]) -> str:
        return "\n".join(self.front.texts(self.front.filled_key(names)))

    def _captioned(self, figure: Figure, image: ImageRef) -> ImageRef:
        """Give an image its alt text as the first caption, and its printed one as a further one."""
        first, *more = list(dict.fromkeys(filter(None, [figure.alt, figure.caption]))) or [""]
        return replace(image, caption=first, more_captions=tuple(more), alt=figure.alt)

    def _gallery(self) -> Iterator[ImageRef]:
        """Yield the images that the front matter lists, for the layout to show."""
        chosen = plain_name(self.columns.images)
        listed: dict[Key, Key] = {}
        for key, value in self.front.values.items():
            name = plain_name(key[0])
            is_gallery = chosen in (name, plain_name("".join(key))) or _GALLERY.fullmatch(name)
            if is_gallery and is_picture(value):
                # One member may name a picture twice, as its thumbnail and its full size.
                listed.setdefault(key[:2], key)
        for key in listed.values():
            alt = self.front.values.get((*key[:-1], "alt"), "") if len(key) > 2 else ""
            yield replace(self.find(self.front.values[key]), caption=alt, alt=alt)
