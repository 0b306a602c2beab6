"""Corpus readers. `scan` recognises a corpus from its path."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from standfirst.data.corpora import msmo
from standfirst.data.corpora.account import Account
from standfirst.data.corpora.entry import IMAGE_SUFFIXES, OUTSIDE, Entry, kind_of, refused
from standfirst.data.corpora.feeds import FEED_SUFFIXES, scan_xml
from standfirst.data.corpora.files import (
    DOCUMENT_SUFFIXES,
    TEXT,
    Document,
    companion_images,
    text_stem,
)
from standfirst.data.corpora.folders import SOURCE_SUFFIXES, Folder, Source
from standfirst.data.corpora.json_files import opens_with_list, scan_json
from standfirst.data.corpora.links import ImageFinder
from standfirst.data.corpora.rows import Table
from standfirst.data.corpora.sites import site_around
from standfirst.data.corpora.splits import PathSplits
from standfirst.data.corpora.tables import TABLE_READERS, scan_table
from standfirst.data.corpora.walk import belongs_to
from standfirst.data.errors import BadInput, NoArticles, PartlyRead, StandfirstError
from standfirst.data.settings.corpus import Columns

_KINDS = (
    "a site's source, an export or a feed, JSON Lines, CSV, Excel, Parquet, Arrow, HTML, Markdown, "
    "text, images, MSMO, COCO or TextCaps"
)


def locate_corpus(name: str) -> Path:
    """Return a path, or a data set that the hub's client has already put on this machine."""
    if os.path.exists(name):
        return Path(name)
    found = re.fullmatch(r"(\w[\w.-]*/[\w.-]+)(?:/(.+))?", name)
    if not found or kind_of(Path(name)) in TABLE_READERS:
        raise StandfirstError(f"{name} does not exist")
    from huggingface_hub import constants

    repository = Path(constants.HF_HUB_CACHE, "datasets--" + found[1].replace("/", "--"))
    if (repository / "refs/main").exists():
        snapshot = repository / "snapshots" / (repository / "refs/main").read_text().strip()
        if (snapshot / (found[2] or "")).exists():
            return snapshot / (found[2] or "")
    raise StandfirstError(
        f"{name} does not exist; if it is a data set on the hub, fetch it first with: "
        f"hf download {found[1]} --repo-type dataset"
    )


def scan(name: str, columns: Columns) -> Iterator[Entry]:
    """Return the corpus's entries. Each carries the account of this scan."""
    path, account = Path(os.path.abspath(locate_corpus(name))), Account()
    if path.is_dir():
        parts = msmo.find_parts(path)
        entries = msmo.scan(path, parts) if parts else _scan_folder(path, columns, account)
    elif kind_of(path) in SOURCE_SUFFIXES | IMAGE_SUFFIXES:
        entries = _scan_file(path, name, columns, account)
    else:
        raise StandfirstError(f"cannot tell what {name} is: a corpus is {_KINDS}")
    return (entry._replace(account=account) for entry in entries)


def documents(root: Path, columns: Columns) -> Iterator[Document]:
    """Yield a folder's posts, pages and text files."""
    folder = Folder(root, Account())
    reader = _FolderReader(folder, columns)
    for source in folder.sources:
        if kind_of(source.path) in DOCUMENT_SUFFIXES:
            yield reader.document(source)


def _scan_file(path: Path, name: str, columns: Columns, account: Account) -> Iterator[Entry]:
    kind, splits = kind_of(path), PathSplits(path)
    account.read(kind)
    if kind in DOCUMENT_SUFFIXES | IMAGE_SUFFIXES:
        site = site_around(path.parent)
        finder = ImageFinder(site.root if site else path.parent, searches=False)
        names = companion_images(os.listdir(path.parent) if kind in TEXT else [])
        companions = [path.with_name(image) for image in names.get(text_stem(path.name), [])]
        split = splits.of_document(path, in_site=bool(site))
        yield Document(path, name, finder, columns, split, companions).entry()
        return
    if not path.stat().st_size:
        raise StandfirstError(f"{name} is empty")
    finder = ImageFinder(path.parent, by_name_alone=True)
    try:
        yield from _scan_table(Table(path, columns, finder, splits.of_table(path), account), False)
    except NoArticles as error:
        raise StandfirstError(f"{name} holds no articles: it is one of {error}") from None


def _scan_table(table: Table, in_folder: bool) -> Iterator[Entry]:
    kind = kind_of(table.path)
    if kind == ".json" or (kind in (".jsonl", ".ndjson") and opens_with_list(table.path)):
        return scan_json(table, in_folder)
    if kind in FEED_SUFFIXES:
        return scan_xml(table)
    return scan_table(table, TABLE_READERS[kind](table), in_folder)


def _scan_folder(root: Path, columns: Columns, account: Account) -> Iterator[Entry]:
    """Yield its tables, exports and documents; or, if it has none, each image as an article."""
    folder = Folder(root, account)
    reader = _FolderReader(folder, columns)
    sources = 0
    for source in folder.sources:
        try:
            yield from reader.entries(source, account)
            account.read(kind_of(source.path))
        except NoArticles as error:
            folder.leave_out(str(error), source.path)
            continue
        except PartlyRead:
            raise
        except (BadInput, PermissionError) as error:  # It may be an attachment among documents.
            yield refused(str(source.path), str(error).removeprefix(f"{source.path}: "))
        sources += 1
    if not sources and not folder.images:
        left_out = "".join(f"; {line}" for line in account.omissions()[:3])
        raise StandfirstError(f"{root} holds no corpus: expected {_KINDS}{left_out}")
    for image in [] if sources else folder.images:
        account.read(kind_of(image))
        yield from reader.entries(Source(image, None), account)


class _FolderReader:
    def __init__(self, folder: Folder, columns: Columns) -> None:
        self._root, self._columns = folder.root, columns
        self._splits = PathSplits(folder.root)
        # A site's images lie beside its content folder, which may be the corpus.
        self._finder = ImageFinder(folder.site.root if folder.site else folder.root)

    def entries(self, source: Source, account: Account) -> Iterator[Entry]:
        path = source.path
        if kind_of(path) not in DOCUMENT_SUFFIXES | IMAGE_SUFFIXES:
            finder = replace(self._finder, by_name_alone=True)
            table = Table(path, self._columns, finder, self._splits.of_table(path), account)
            yield from _scan_table(table, in_folder=True)
        elif path.is_symlink() and not belongs_to(self._finder.root, path):
            yield refused(str(path), f"it is a link, and {OUTSIDE}")
        else:
            yield self.document(source).entry()

    def document(self, source: Source) -> Document:
        path, site = source.path, source.site
        finder = replace(self._finder, site=site.root) if site else self._finder
        split = self._splits.of_document(path, in_site=bool(site))
        name = path.relative_to(self._root).as_posix()
        return Document(path, name, finder, self._columns, split, source.companions)
