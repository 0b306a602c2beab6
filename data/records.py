"""The rows of the stages, their Arrow schemas, and the keys that join one stage to another."""

from dataclasses import dataclass, field, fields

import pyarrow as pa

from standfirst.data.store.keys import digest
from standfirst.data.store.rows import Rows, key_array

SPLITS = ("train", "validation", "test")
_STRINGS = pa.list_(pa.string())
_MISSING = pa.struct([(name, pa.string()) for name in ("image", "caption", "reason")])

# The image columns run in parallel: one element for each image that was found.
ARTICLE = pa.schema(
    {
        "id": pa.string(),
        "split": pa.string(),
        "subset": pa.int16(),
        "title": pa.string(),
        "text": pa.string(),
        "summary": pa.string(),
        "sentences": pa.list_(pa.list_(pa.int32(), 2)),
        "text_key": pa.string(),
        "images": _STRINGS,
        "image_keys": _STRINGS,
        "image_paths": _STRINGS,
        "image_bytes": pa.list_(pa.large_binary()),
        "captions": _STRINGS,
        "more_captions": pa.list_(_STRINGS),
        "alt_texts": _STRINGS,  # empty for an image that has none, even if it has a printed caption
        "gold_images": _STRINGS,
        "added_images": _STRINGS,
        "missing_images": pa.list_(_MISSING),
        "source": pa.string(),  # the article's file; empty for one that a program handed in
        "source_hash": pa.string(),  # of a document's bytes; empty for a table's row
    }
)

# One logit for each of the article's encoded images; `summary` is empty without a reference.
TEACHER = pa.schema({name: pa.list_(pa.float32()) for name in ("summary", "title", "lead")})

# What a detector found, an element each. `size` is the upright image's width and height, and a box
# is left, top, right and bottom as shares of them. The stage adds `texts` or `embeddings`.
DETECTED = pa.schema(
    {
        "size": pa.list_(pa.int32(), 2),
        "boxes": pa.list_(pa.list_(pa.float32(), 4)),
        "scores": pa.list_(pa.float32()),
    }
)


@dataclass(frozen=True)
class Article:
    """An ingested article as a model may see it: with no reference summary and no gold image."""

    key: str
    id: str
    title: str
    text: str
    sentences: list[list[int]]  # [start, end] in `text`
    text_key: str  # of the title and the text: the key of its `link` row
    images: list[str]  # as the input named them
    image_keys: list[str]  # of the images' bytes: the keys of their `vision` rows
    captions: list[str]
    alt_texts: list[str] = field(default_factory=list)  # A printed caption is none.

    def sentence_texts(self) -> list[str]:
        return [self.text[start:end] for start, end in self.sentences]

    def encoded_images(self, vision: Rows, cap: int) -> list[int]:
        """List the images that the models see: those among the first `cap` that were decoded."""
        found = vision.locate(key_array(self.image_keys[:cap]))
        return [index for index, position in enumerate(found) if position >= 0]


@dataclass(frozen=True)
class Labels:
    """What only training and scoring may know of an article."""

    split: str
    subset: int | None
    summary: str  # the reference, a sentence a line
    gold_images: list[str]
    # Gold images that the article itself does not show. Being among its images gives them away.
    added_images: list[str] = field(default_factory=list)


def teacher_key(article: Article, labels: Labels, encoded: list[int]) -> str:
    """Return the key of the article's `teacher` row, given its encoded images."""
    images = [article.image_keys[index] for index in encoded]
    return digest(article.text_key, labels.summary, images)


ARTICLE_FIELDS = [column.name for column in fields(Article)]
LABEL_FIELDS = [column.name for column in fields(Labels)]
