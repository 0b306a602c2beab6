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
    """List the gallery's photos, each with its person as its `name`."""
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
    def _person_of_photo(self) -> NDArray[np.str_]:
        return np.array(self.people)

    @cached_property
    def _squared_lengths(self) -> NDArray[np.float32]:
        lengths: NDArray[np.float32] = np.square(self.embeddings).sum(1)
        return lengths

    def names(self, faces: Sequence[Sequence[float]]) -> list[str | None]:
        """Name the faces of one image. A doubtful match, or a person's second, gets no name."""
        if not faces:
            return []
        found = np.array(faces, np.float32)
        squares = np.square(found).sum(1)[:, None] - 2 * found @ self.embeddings.T
        distances = np.sqrt((squares + self._squared_lengths).clip(0))  # [faces, photos]
        names: list[str | None] = [None] * len(faces)
        for face in np.argsort(distances.min(1)):
            nearest = distances[face].argmin()
            person, best = self.people[nearest], distances[face, nearest]
            others = distances[face, self._person_of_photo != person]
            is_clear = (others >= best + self.margin).all()
            if best < self.max_distance and is_clear and person not in names:
                names[face] = person
        return names
