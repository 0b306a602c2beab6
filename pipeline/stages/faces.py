"""`faces` and `gallery`: a row an image, with its faces' boxes and embeddings, and no names."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from standfirst.data.errors import BadInput, StandfirstError
from standfirst.data.gallery import Gallery, gallery_photos
from standfirst.data.images import StoredImage
from standfirst.data.records import Article, Labels
from standfirst.data.store.keys import digest, digest_file
from standfirst.data.store.shards import Store
from standfirst.pipeline.detectors.detector import Detector, Pixels, RawDetection, engine_imports
from standfirst.pipeline.detectors.onnx_session import has_gpu_build
from standfirst.pipeline.plan import Plan
from standfirst.pipeline.stage import Exported, row_values
from standfirst.pipeline.upstream import Upstream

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
    version = 2
    reads: ClassVar[Sequence[str]] = "ingest", "gallery"
    is_personal = True
    column = "embeddings", pa.list_(pa.float32())
    longest_side = 1280
    typical_row = (0.3, 3_000)

    def __post_init__(self) -> None:
        self.uses_model = self.engine == "insightface" and has_gpu_build()

    @classmethod
    def is_wanted(cls, plan: Plan) -> bool:
        """Look for no face unless there is a gallery, or this stage is named."""
        return bool(plan.gallery)

    @classmethod
    def create(cls, upstream: Upstream) -> Self:
        settings, download = upstream.plan.recipe.faces, upstream.plan.download
        files = _engine(settings.engine).weight_files(settings.weights, download)
        if download and settings.engine == "insightface" and cls.name == "faces":
            log.info("InsightFace's own weights are non-commercial; faces.engine=dlib is free")
        return cls(settings.engine, tuple(files))

    @classmethod
    def export(cls, upstream: Upstream) -> Exported:
        for image, found in cls.in_pixels(upstream):
            faces = [
                {"name": face.text, "box": box, "score": round(face.score, 4)}
                for face, box in found
            ]
            yield {"image": image, "faces": faces}

    def settings(self) -> dict[str, Any]:
        weights = digest(sorted(map(digest_file, self.weights)))[:16]
        return {"faces.engine": self.engine, "faces.weights": weights}

    def load(self) -> None:
        _finder(self.engine, self.weights)

    def detect(self, pixels: Pixels) -> list[RawDetection]:
        """Find the faces, the largest first."""
        faces: list[RawDetection] = _finder(self.engine, self.weights)(pixels)
        large = [face for face in faces if _area(face) >= _SMALLEST_FACE**2]
        return sorted(large, key=_area, reverse=True)


class GalleryFaces(Faces):
    """The one face of each gallery photo. A photo with no clear subject is a failed row."""

    name = "gallery"
    group = None
    reads = ()
    divided = False
    may_all_fail = True

    @classmethod
    def images(cls, upstream: Upstream) -> Iterator[StoredImage]:
        folder = upstream.plan.gallery
        return iter(gallery_photos(Path(folder)) if folder else [])

    @classmethod
    def has_input(cls, upstream: Upstream) -> bool:
        return bool(upstream.plan.gallery)

    def store(self, plan: Plan) -> Store:
        return (plan.gallery_cache or plan.cache).store(self.name, self.fingerprint())

    def provide(self, upstream: Upstream) -> Upstream:
        """Enrol the people whose photos have one clear face."""
        rows, settings = upstream.rows(self.name), upstream.plan.recipe.faces
        usable = [photo for photo in self.images(upstream) if photo.key in rows]
        if not usable:
            return upstream
        embeddings = [row_values(rows, photo.key)["embeddings"][0] for photo in usable]
        limit = settings.max_distance
        gallery = Gallery(
            [photo.name for photo in usable],
            np.array(embeddings, np.float32),
            ENGINES[settings.engine][1] if limit == "auto" else limit,
            settings.margin,
        )
        return replace(upstream, gallery=gallery)

    def review(self, upstream: Upstream, changed: bool) -> None:
        if not upstream.gallery:
            raise StandfirstError("no photo of the gallery has one clear face")

    @classmethod
    def keys_for(
        cls, upstream: Upstream, article: Article, labels: Labels, images: list[int]
    ) -> None:
        return None

    def detect(self, pixels: Pixels) -> list[RawDetection]:
        faces = super().detect(pixels)
        if not faces:
            raise BadInput("no face was found in it")
        if len(faces) > 1 and _area(faces[0]) < _CLEAR_SUBJECT * _area(faces[1]):
            raise BadInput(f"it has {len(faces)} faces and no clear subject: crop it to one")
        return faces[:1]


def _area(face: RawDetection) -> float:
    left, top, right, bottom = face[0]
    return float((right - left) * (bottom - top))


def _engine(name: str) -> Any:
    return import_module(f"standfirst.pipeline.detectors.{ENGINES[name][0]}")


@cache  # The gallery and the corpus share one.
def _finder(engine: str, weights: tuple[Path, ...]) -> Any:
    with engine_imports():
        return _engine(engine).Finder(weights)
