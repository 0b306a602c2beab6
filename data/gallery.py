"""The user's gallery, DIR/<Person Name>/<photos>: the only source of names for faces."""

import logging
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from standfirst.data.corpora.entry import IMAGE_SUFFIXES
from standfirst.data.errors import StandfirstError
from standfirst.data.images import StoredImage
from standfirst.data.store.keys import digest_file

log = logging.getLogger(__name__)


def gallery_photos(folder: Path) -> list[StoredImage]:
    """Each photo's `name` is its person's."""
    if not folder.is_dir():
        raise StandfirstError(f"the gallery {folder} is not a folder")
    photos = []
    for person in sorted(folder.glob("[!.]*")):
        name = " ".join(unicodedata.normalize("NFC", person.name).split())
        if person.suffix.lower() in IMAGE_SUFFIXES and person.is_file():
            log.warning(f"{person} names nobody: move it into a folder with its person's name")
        photos += [
            StoredImage(name, digest_file(path), str(path), None)
            for path in sorted(person.rglob("[!.]*"))
            if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file()
        ]
    if not photos:
        raise StandfirstError(f"the gallery {folder} has no photos: use DIR/<Person Name>/<photos>")
    return photos


@dataclass(frozen=True)
class Gallery:
    people: Sequence[str]  # one for each row of `embeddings`
    embeddings: NDArray[np.float32]
    max_distance: float
    margin: float

    @cached_property
    def _enough(self) -> int:
        """So many neighbours include another person than the nearest, if there is one."""
        return min(len(self.people), int(np.unique(self.people, return_counts=True)[1].max()) + 1)

    def names(self, faces: Sequence[Sequence[float]]) -> list[str | None]:
        """For the faces of one image. A doubtful match, or a person's second, gets no name."""
        import faiss

        if not faces:
            return []
        squares, nearest = faiss.knn(np.array(faces, np.float32), self.embeddings, self._enough)
        distances, names = np.sqrt(squares.clip(0)), dict[int, str]()
        for face in np.argsort(distances[:, 0]).tolist():
            person, best = self.people[nearest[face, 0]], distances[face, 0]
            others = np.array([self.people[photo] != person for photo in nearest[face]])
            clear = (distances[face, others] >= best + self.margin).all()
            if best < self.max_distance and clear and person not in names.values():
                names[face] = person
        return [names.get(face) for face in range(len(faces))]
