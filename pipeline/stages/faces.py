"""`faces` and `gallery`: a row an image, with its faces' boxes and embeddings, and no names."""

import logging
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from standfirst.data.errors import BadInput, StandfirstError
from standfirst.data.gallery import Gallery
from standfirst.data.images import StoredImage
from standfirst.data.settings.captions import FaceSettings
from standfirst.data.store.keys import digest, digest_file
from standfirst.data.store.rows import Rows
from standfirst.pipeline.detectors.detector import Detector, Pixels, RawDetection, engine_imports

log = logging.getLogger(__name__)
# Each is a module in `detectors` with `weight_files` and a `Finder`, and has a Euclidean distance
# under which two faces match. InsightFace publishes a cosine of 0.4 (here 0.45), and dlib 0.6.
ENGINES = {"insightface": ("insight_faces", 1.05), "dlib": ("dlib_faces", 0.5)}
_SMALLEST_FACE = 20  # pixels; fewer do not tell one person from another
_CLEAR_SUBJECT = 2  # times the area of any other face in a gallery photo


@dataclass
class Faces(Detector):
    engine: str
    weights: tuple[Path, ...]

    name = "faces"
    version = 1
    column = "embeddings", pa.list_(pa.float32())
    longest_side = 1280
    typical_row = (0.3, 3_000)

    @classmethod
    def from_settings(cls, settings: FaceSettings, download: bool) -> "Faces":
        files = _engine(settings.engine).weight_files(settings.weights, download)
        if download and settings.engine == "insightface" and cls.name == "faces":
            log.info("InsightFace's own weights are non-commercial; faces.engine=dlib is free")
        return cls(settings.engine, tuple(files))

    def settings(self) -> dict[str, Any]:
        weights = digest(sorted(map(digest_file, self.weights)))[:16]
        return {"faces.engine": self.engine, "faces.weights": weights}

    def load(self) -> None:
        _finder(self.engine, self.weights)

    def detect(self, pixels: Pixels) -> list[RawDetection]:
        """The largest first."""
        faces: list[RawDetection] = _finder(self.engine, self.weights)(pixels)
        large = [face for face in faces if _area(face) >= _SMALLEST_FACE**2]
        return sorted(large, key=_area, reverse=True)


class GalleryFaces(Faces):
    """The one face of each gallery photo. A photo with no clear subject is a failed row."""

    name = "gallery"

    def detect(self, pixels: Pixels) -> list[RawDetection]:
        faces = super().detect(pixels)
        if not faces:
            raise BadInput("no face was found in it")
        if len(faces) > 1 and _area(faces[0]) < _CLEAR_SUBJECT * _area(faces[1]):
            raise BadInput(f"it has {len(faces)} faces and no clear subject: crop it to one")
        return faces[:1]


def enrolled(photos: list[StoredImage], rows: Rows, settings: FaceSettings) -> Gallery:
    usable = [(photo.name, row) for photo in photos if (row := rows.get(photo.key))]
    if not usable:
        raise StandfirstError("no photo of the gallery has one clear face")
    limit = settings.max_distance
    return Gallery(
        [name for name, _ in usable],
        np.array([row["embeddings"][0][0].as_py() for _, row in usable], np.float32),
        ENGINES[settings.engine][1] if limit == "auto" else limit,
        settings.margin,
    )


def _area(face: RawDetection) -> float:
    left, top, right, bottom = face[0]
    return float((right - left) * (bottom - top))


def _engine(name: str) -> Any:
    return import_module(f"standfirst.pipeline.detectors.{ENGINES[name][0]}")


@cache  # The gallery and the corpus share one.
def _finder(engine: str, weights: tuple[Path, ...]) -> Any:
    with engine_imports():
        return _engine(engine).Finder(weights)
