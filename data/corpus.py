"""An ingested corpus: its rows in the `ingest` stage, in its own order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from standfirst.data.images import StoredImage
from standfirst.data.records import ARTICLE_FIELDS, LABEL_FIELDS, Article, Labels
from standfirst.data.splits import RepeatedTexts
from standfirst.data.store.rows import Positions, Rows, key_array

_IMAGE_COLUMNS = "images", "image_keys", "image_paths", "image_bytes"


@dataclass(frozen=True)
class Corpus:
    """The ingested rows that the corpus holds today."""

    rows: Rows
    positions: Positions
    only_images: frozenset[str] | None = None  # the keys to which `images` is narrowed
    repeated: RepeatedTexts | None = None  # of the whole corpus, which this may be a part of

    def __post_init__(self) -> None:
        if self.repeated is None:
            object.__setattr__(self, "repeated", RepeatedTexts(self.rows, self.positions))

    def __len__(self) -> int:
        return len(self.positions)

    def read(self, *columns: str) -> Iterator[dict[str, Any]]:
        """Yield these columns of each article. Every copy of a text has the same `split`."""
        if "split" not in columns:
            yield from self.rows.read(self.positions, columns)
            return
        for row in self.rows.read(self.positions, list(dict.fromkeys([*columns, "text_key"]))):
            row["split"] = self._split_of(row)
            yield {name: row[name] for name in columns}

    def articles(self) -> Iterator[Article]:
        return (Article(**row) for row in self.read(*ARTICLE_FIELDS))

    def labels(self) -> Iterator[Labels]:
        return (Labels(**row) for row in self.read(*LABEL_FIELDS))

    def labelled(self) -> Iterator[tuple[Article, Labels]]:
        return zip(self.articles(), self.labels(), strict=True)

    def images(self, cap: int | None = None) -> Iterator[StoredImage]:
        """Yield each article's images, up to `cap` of them."""
        for row in self.read(*_IMAGE_COLUMNS):
            for image in _stored_images(row)[:cap]:
                if self.only_images is None or image.key in self.only_images:
                    yield image

    def images_of(self, article: Article) -> list[StoredImage]:
        (row,) = self.rows.read(self.rows.locate(key_array([article.key])), _IMAGE_COLUMNS)
        return _stored_images(row)

    def source_of(self, article: Article) -> tuple[str, str]:
        """Return the article's file, and the hash by which `apply` knows that it is unchanged."""
        row = self.rows.get(article.key)
        assert row is not None
        return row["source"][0].as_py(), row["source_hash"][0].as_py()

    def take(self, indices: Sequence[int] | NDArray[Any]) -> "Corpus":
        return replace(self, positions=self.positions[np.asarray(indices, dtype=np.int64)])

    def split(self, name: str) -> "Corpus":
        """Select a split's articles. Copies of its texts from earlier splits are not added."""
        rows = enumerate(self.rows.read(self.positions, ["split", "text_key"]))
        return self.take([i for i, row in rows if row["split"] == self._split_of(row) == name])

    def _split_of(self, row: dict[str, Any]) -> str:
        assert self.repeated is not None
        return self.repeated.split_of(row["text_key"], row["split"])


def _stored_images(row: dict[str, Any]) -> list[StoredImage]:
    return list(map(StoredImage, *(row[column] for column in _IMAGE_COLUMNS)))
