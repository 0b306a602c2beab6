"""Which files of a corpus folder hold articles, with an account of those that do not."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from standfirst.data.corpora.account import OUR_OWN, Account
from standfirst.data.corpora.entry import IMAGE_SUFFIXES, kind_of, read_text
from standfirst.data.corpora.feeds import FEED_SUFFIXES
from standfirst.data.corpora.files import (
    DOCUMENT_SUFFIXES,
    PAGE,
    companion_images,
    is_post,
    text_stem,
)
from standfirst.data.corpora.front_matter import read_front_matter
from standfirst.data.corpora.sites import Site, site_around, site_at
from standfirst.data.corpora.tables import TABLE_READERS
from standfirst.data.corpora.walk import walk
from standfirst.data.errors import BadInput
from standfirst.data.outputs import is_report
from standfirst.data.store.work_folder import MARKER

SOURCE_SUFFIXES = {".json", *TABLE_READERS, *FEED_SUFFIXES, *DOCUMENT_SUFFIXES}
_OF_A_SITE = "a site's layouts, themes, data and built pages"
_CODE_SUFFIXES = frozenset(
    ".yml .yaml .toml .lock .js .mjs .cjs .ts .jsx .tsx .css .scss .map .rb .py .svg .ico".split()
)
_IN_A_WORK_FOLDER = {"stages", "runs", "evaluations", "reproduction", "ratings"}
_ABOUT_THE_FOLDER = re.compile(r"(?i:readme|licen[cs]e)(\.\w+)?$|cache-\w+\.arrow$|~\$")
_ABOUT_THE_SITE = re.compile(
    r"(?:CHANGELOG|CHANGES|CONTRIBUTING|CONTRIBUTORS|CODE_OF_CONDUCT|SECURITY|AUTHORS|AGENTS"
    r"|NOTICE|TODO|README[.-][\w-]+|LICEN[CS]E[.-][\w-]+)\.\w+$|404\.\w+$"
)
_OUTLINES = re.compile(r"(instances|person_keypoints|panoptic|stuff)_\w+\.json$")  # COCO's
_LISTING = re.compile(r"\{%-?\s*for \w+ in (?:site\.|paginator\.|collections\.)")


@dataclass(frozen=True)
class Source:
    path: Path
    site: Site | None
    companions: list[Path] = field(default_factory=list)


class Folder:
    """`sources` may hold articles, and `images` are the articles where nothing else is."""

    def __init__(self, root: Path, account: Account) -> None:
        self.root, self._account = root, account
        self.site = site_around(root)
        self.images: list[Path] = []
        found = list(self._candidates())
        with_posts = {source.site for source in found if source.site and is_post(source.path)}
        self.sources = []
        for source in found:
            if source.site in with_posts and not _is_post_of_site(source):
                self.leave_out(_OF_A_SITE, source.path)
            else:
                self.sources.append(source)

    def leave_out(self, what: str, path: Path) -> None:
        self._account.leave_out(what, path.relative_to(self.root).as_posix())

    def _candidates(self) -> Iterator[Source]:
        sites = {self.root.parent: self.site}
        for folder, subfolders, files in walk(self.root, self.leave_out):
            if folder != self.root and _is_ours(files):
                self.leave_out(OUR_OWN, folder)
                subfolders.clear()
                continue
            site = sites[folder] = site_at(folder, [*subfolders, *files]) or sites[folder.parent]
            stems = {text_stem(name) for name in files if kind_of(name) in DOCUMENT_SUFFIXES}
            for name in list(subfolders):
                if reason := _why_left_out(folder / name, site, MARKER in files, stems):
                    self.leave_out(reason, folder / name)
                    subfolders.remove(name)
            companions = companion_images(files)
            for name in files:
                if self._is_source(path := folder / name, site):
                    images = [folder / image for image in companions.get(text_stem(name), [])]
                    yield Source(path, site, images)

    def _is_source(self, path: Path, site: Site | None) -> bool:
        name, kind = path.name, kind_of(path)
        if name.startswith(".") or name == MARKER:
            return False
        if path.suffix.lower() in IMAGE_SUFFIXES:
            self.images.append(path)
        elif _ABOUT_THE_FOLDER.match(name) or _OUTLINES.match(name):
            self.leave_out("files about the corpus", path)
        elif site and kind in _CODE_SUFFIXES:
            self.leave_out(_OF_A_SITE, path)
        elif kind not in SOURCE_SUFFIXES:
            self.leave_out("files of unknown kinds", path)
        elif not path.is_file():
            self.leave_out("broken links and special files", path)
        elif kind in PAGE and _is_report(path):
            self.leave_out(OUR_OWN, path)
        else:
            return True
        return False


def _is_ours(files: list[str]) -> bool:
    """Tell a work folder, a stage's folder in any cache, and a checkpoint."""
    return (
        MARKER in files
        or "stage.json" in files
        or any(name.endswith(".safetensors") for name in files)
    )


def _is_report(path: Path) -> bool:
    try:
        return is_report(path)
    except OSError:
        return False  # Reading it will say what is wrong.


def _why_left_out(folder: Path, site: Site | None, in_work_folder: bool, stems: set[str]) -> str:
    if in_work_folder and folder.name in _IN_A_WORK_FOLDER:
        return OUR_OWN
    if site and site.holds_no_posts(folder):
        return _OF_A_SITE
    # A browser names it after the page's title.
    page = folder.name.casefold().removesuffix("_files")
    if folder.name.endswith("_files") and (page in stems or " " in page):
        return "folders of a saved page's files"
    return ""


def _is_post_of_site(source: Source) -> bool:
    """Tell a post from the site's data, its partial files and the pages that only list posts."""
    path = source.path
    if not is_post(path) or _ABOUT_THE_SITE.match(path.name):
        return False
    stem = path.name.partition(".")[0]
    if stem.startswith("_") and stem != "_index":
        return False
    if kind_of(path) in PAGE and path.with_suffix(".Rmd").exists():  # blogdown builds it there
        return False
    if stem not in ("index", "_index") and kind_of(path) not in PAGE:
        return True
    try:
        text = read_text(path)
        front = read_front_matter(text)
    except BadInput:
        return True  # Reading it will say what is wrong.
    body = text[front.body_start :]
    if body.strip():
        return "_posts" in path.parts or not _LISTING.search(body)
    is_home = source.site is not None and path.parent == source.site.root
    return not (stem == "_index" or is_home or front.keys_named(["listing"]))
