"""What detectors found in images: faces and words, which become the captioner's special tokens."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from standfirst.data.store.keys import digest
from standfirst.data.store.rows import Rows

if TYPE_CHECKING:  # The models run without the corpus readers that it imports.
    from standfirst.data.gallery import Gallery

SOURCES = ("faces", "ocr")  # stages, in the order in which their tokens get the captioner's slots
_MOST_BOXES = 50  # from one source


@dataclass(frozen=True)
class Detection:
    source: str
    text: str | None  # None for a stranger's face
    box: list[float]  # left, top, right, bottom, as shares of the upright image's sides
    score: float

    @property
    def wording(self) -> str:
        """The text as it would stand in a sentence; empty for a stranger."""
        return spoken(self.text or "") if self.source == "faces" else self.text or ""


@dataclass(frozen=True)
class Detections:
    rows: Mapping[str, Rows] = field(default_factory=dict)  # by source
    gallery: "Gallery | None" = None

    def of(self, image: str) -> list[Detection]:
        """List an image's detections by its key.

        Faces are named here, so a new gallery needs no new detection.
        """
        detections = []
        for source, rows in self.rows.items():
            if batch := rows.get(image):
                (row,) = batch.to_pylist()
                texts = row.get("texts") or [None] * len(row["boxes"])
                if self.gallery and "embeddings" in row:
                    texts = self.gallery.names(row["embeddings"])
                found = zip(texts, row["boxes"], row["scores"], strict=True)
                detections += [Detection(source, *fields) for fields in found]
        return detections

    def leading(self, image: str) -> list[Detection]:
        """Return the image's `leading` detections."""
        return leading(self.of(image))


def leading(detections: list[Detection]) -> list[Detection]:
    """Keep the first detections of each source: those whose boxes `regions` describes."""
    seen, kept = Counter[str](), []
    for detection in detections:
        seen[detection.source] += 1
        if seen[detection.source] <= _MOST_BOXES:
            kept.append(detection)
    return kept


def regions_key(image: str, detections: list[Detection]) -> str:
    return digest(image, [detection.box for detection in detections])


def spoken(name: str) -> str:
    """Return a gallery folder's name as it stands in a sentence: George_W_Bush gets spaces."""
    return name.replace("_", " ")
