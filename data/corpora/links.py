"""From an image's link to its local file. A link never leaves the corpus folder, or its site."""

import base64
import os
import re
import unicodedata
import uuid
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile
from operator import eq
from pathlib import Path
from urllib.parse import unquote

from standfirst.data.corpora.entry import (
    IMAGE_SUFFIXES,
    NOT_FETCHED,
    OUTSIDE,
    SIZE_SUFFIX,
    ImageRef,
)
from standfirst.data.corpora.walk import belongs_to, walk
from standfirst.data.store.keys import digest_bytes

# The folders that generators publish at "/", or look in for an image that a post names.
_PUBLISHED = ["", "static", "public", "assets", "content", "source", "src", "docs", "site"]
_ASSET_FOLDERS = frozenset(
    "static public assets images image img imgs media uploads photos pictures attachments".split()
)
_HOST = re.compile(r"(?:[a-zA-Z][a-zA-Z0-9+.-]+:)?//[^/]*|__GHOST_URL__")
_ALIAS = re.compile(r"^(?:(?:@site|[~@]|\$lib|\{static\}|pathname://)/|[@~](?=\w+/))")
_GHOST_SIZE = re.compile(r"/size/w\d+(?:h\d+)?(?:/format/\w+)?(?=/)")
_NO_PICTURE = re.compile(r"\.(svgz?|mp4|webm|mov|mp3|pdf|eps)$", re.IGNORECASE)
_NAMESAKES = 20  # More files of one name than this cannot be told apart by that name.


@dataclass(frozen=True)
class ImageFinder:
    """Finds files under `root`. It is small enough to be pickled with every entry."""

    root: Path
    site: Path | None = None  # the folder that "/" stands for, if that is not `root`
    searches: bool = True  # False where `root` may be anything, such as a folder of downloads
    by_name_alone: bool = False  # An export's images are often downloaded into one flat folder.
    scan: str = field(default_factory=lambda: uuid.uuid4().hex)  # Each lists the files anew.

    def find(self, link: str, document: Path) -> ImageRef:
        link = link.strip()
        if link.startswith("data:"):
            return _inline_image(link)
        host = _HOST.match(link)
        address = _address(link[host.end() :] if host else link)
        if _NO_PICTURE.search(address):
            return ImageRef(link, problem="it is a drawing or a film, and no raster image")
        if host:
            if not (path := self._by_end(address, document, is_url=True)):
                return ImageRef(link, problem=NOT_FETCHED)
        elif not (path := next(filter(os.path.isfile, self._places(address, link, document)), "")):
            path = self._by_end(address, document, is_url=False)
            path = path or next(self._places(address, link, document))
        if not (real := self._real_path(path)):
            return ImageRef(link, problem=OUTSIDE)
        name = path.removeprefix(os.path.join(self.root, "")).replace(os.sep, "/")
        return ImageRef(name if host else link, real)

    def _real_path(self, path: str) -> str | None:
        """Follow a path's links; None if they lead outside. Most files share a few folders."""
        if os.path.islink(path):
            return os.path.realpath(path) if belongs_to(self.root, path) else None
        folder, name = os.path.split(path)
        real = _real_folder(self.root, folder, self.scan)
        return real and os.path.join(real, name)

    def _places(self, address: str, link: str, document: Path) -> Iterator[str]:
        """Yield where the file may lie, the likeliest first."""
        if not address.startswith("/"):
            folder = os.path.dirname(document)
            yield os.path.normpath(os.path.join(folder, address))
            yield os.path.normpath(os.path.join(folder, link.replace("\0", "")))  # 100%20.jpg
            # A post is published as a folder of its name, where Hexo also keeps its images.
            yield os.path.normpath(os.path.join(os.path.splitext(document)[0], address))
            if not os.path.splitext(address)[1]:  # Hugo's shortcodes match a bundle's files so.
                for suffix in ".jpg", ".png", ".jpeg", ".webp", ".gif":
                    yield os.path.normpath(os.path.join(folder, address.rstrip("*") + suffix))
        from_top = re.sub(r"^(?:\.{0,2}/)+", "", address)
        for base in _bases(self.root, self.site, self.scan):
            yield os.path.normpath(os.path.join(base, from_top))

    def _by_end(self, address: str, document: Path, is_url: bool) -> str | None:
        """Return the file whose path ends as the link does. An upload beats its smaller copies."""
        original = SIZE_SUFFIX.sub("", _GHOST_SIZE.sub("", address))
        stem, suffix = os.path.splitext(original)
        spellings = [original, f"{stem}-scaled{suffix}", address]
        if os.path.splitext(stem)[1].lower() in IMAGE_SUFFIXES:  # photo.jpg.webp
            spellings.append(stem)
        for spelling in dict.fromkeys(spellings):
            parts = [part for part in spelling.split("/") if part.strip(".")]
            if not parts:
                return None
            if not self.searches:
                found = self._probe(parts) if address.startswith("/") else None
            elif address.startswith("/"):
                found = self._closest(parts, document, is_url)
            else:
                found = self._in_assets(spelling, parts, document)
            if found:
                return found
        return None

    def _probe(self, parts: list[str]) -> str | None:
        ends = ["/".join(parts[start:]) for start in range(len(parts) - 1)][-8:]
        bases = _bases(self.root, self.site, self.scan)
        paths = (os.path.join(base, end) for end in ends for base in bases)
        return next(filter(os.path.isfile, paths), None)

    def _closest(self, parts: list[str], document: Path, is_url: bool) -> str | None:
        wanted = [_folded(part) for part in parts]
        matches = defaultdict(list)
        for path, local in self._namesakes(wanted):
            shared = sum(takewhile(bool, map(eq, reversed(wanted), reversed(local))))
            ours, theirs = local[:-shared], wanted[:-shared]
            if ours and theirs and ours[-1].isdecimal() and theirs[-1].isdecimal():
                continue  # 2023/03/photo.jpg is not 2024/03/photo.jpg.
            # A template's variable may have stood for some of a link's folders.
            in_assets = not ours or _ASSET_FOLDERS.intersection(ours[:2])
            fits = not theirs if is_url else not ours or set(theirs) <= set(ours)
            if shared > 1 or (in_assets and fits) or self.by_name_alone:
                matches[shared].append(path)
        return _the_one(matches[max(matches)], document) if matches else None

    def _in_assets(self, address: str, parts: list[str], document: Path) -> str | None:
        """Match in another letter case, or under a folder that the site's template adds."""
        wanted = [_folded(part) for part in parts]
        nearest = os.path.normpath(document.parent / address)
        matches = []
        for path, local in self._namesakes(wanted):
            if _folded(path) == _folded(nearest):
                return path
            in_assets = self.by_name_alone or _ASSET_FOLDERS.intersection(local[:2])
            if in_assets and local[-len(wanted) :] == wanted:
                matches.append(path)
        return _the_one(matches, document)

    def _namesakes(self, wanted: list[str]) -> Iterator[tuple[str, list[str]]]:
        """Yield the files that may be meant, each with the parts of its path under `root`."""
        index = _index(self.root, self.scan)
        paths = index.get("/".join(wanted[-2:]), []) if len(wanted) > 1 else []
        if not paths and len(paths := index.get(wanted[-1], [])) > _NAMESAKES:
            return
        for path in paths:
            yield path, _folded(path[len(str(self.root)) :]).strip(os.sep).split(os.sep)


def _address(link: str) -> str:
    """Return a link's path, as a file system spells it."""
    path = re.split(r"[?#]", _ALIAS.sub("/", link), maxsplit=1)[0]
    return unquote(path).replace("\\", "/").replace("\0", "")


def _inline_image(link: str) -> ImageRef:
    try:
        content = base64.b64decode(link.partition(";base64,")[2])
    except ValueError:
        content = b""
    return ImageRef(f"image-{digest_bytes(content)[:12]}", content=content)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _the_one(paths: list[str], document: Path) -> str | None:
    """Return the path in a folder named after the post, or the first if the others are copies."""
    slug = document.parent.name if document.stem == "index" else document.stem
    paths = [path for path in paths if slug.endswith(Path(path).parent.name)] or paths
    sizes = {os.path.getsize(path) for path in paths[:_NAMESAKES] if os.path.isfile(path)}
    return paths[0] if len(sizes) == 1 else None


@lru_cache(maxsize=4096)
def _real_folder(root: Path, folder: str, scan: str) -> str | None:
    return os.path.realpath(folder) if belongs_to(root, os.path.join(folder, "any")) else None


@lru_cache(maxsize=16)
def _bases(root: Path, site: Path | None, scan: str) -> list[str]:
    tops = dict.fromkeys([site or root, root])
    return [str(top / name) for top in tops for name in _PUBLISHED if (top / name).is_dir()]


@lru_cache(maxsize=2)
def _index(root: Path, scan: str) -> dict[str, list[str]]:
    """List the images under `root` by their names, alone and with their folders' names."""
    index = defaultdict(list)
    for folder, subfolders, files in walk(root, lambda reason, path: None):
        subfolders[:] = [name for name in subfolders if name != "_site"]
        for name in files:
            if os.path.splitext(name)[1].lower() in IMAGE_SUFFIXES:
                path = os.path.join(folder, name)
                index[_folded(name)].append(path)
                index[_folded(f"{folder.name}/{name}")].append(path)
    return dict(index)
