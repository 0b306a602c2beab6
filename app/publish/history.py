"""The record of the changes that `apply` has made, by which it tells them from anyone else's.

It lies in the user's cache, and holds only hashes: a line a change, the new one and then the old.
A change that gave a post its lead image has a second line, with a mark in the old hash's place.
"""

import logging
from collections import defaultdict

from platformdirs import user_cache_path

log = logging.getLogger(__name__)

_LEAD_IMAGE = "lead-image"


class History:
    def __init__(self) -> None:
        self._path = user_cache_path("standfirst") / "applied.txt"
        self._earlier: dict[str, set[str]] = defaultdict(set)
        self._is_writable = True
        if self._path.is_file():
            for line in self._path.read_text(errors="replace").splitlines():
                new, _, old = line.partition(" ")
                self._earlier[new].add(old)

    def forebears(self, present: str) -> set[str]:
        """Return a post's hash, with those that it had before our own changes."""
        found, waiting = set(), {present}
        while waiting:
            found |= waiting
            waiting = {old for new in waiting for old in self._earlier.get(new, ())} - found
        return found

    def has_our_lead_image(self, present: str) -> bool:
        """Tell whether `apply` gave a post its lead image, and nobody else has edited it since."""
        return _LEAD_IMAGE in self.forebears(present)

    def record_lead_image(self, new: str) -> None:
        self.record(_LEAD_IMAGE, new)

    def record(self, old: str, new: str) -> None:
        self._earlier[new].add(old)
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a") as file:
                file.write(f"{new} {old}\n")
        except OSError as error:
            if self._is_writable:
                log.warning(
                    f"cannot write {self._path} ({error.strerror}): apply all tables at once"
                )
            self._is_writable = False
