"""Putting the tables of `summarize` and `caption` back into a site's posts."""

import difflib
import os
import shutil
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from standfirst.data.corpora import documents
from standfirst.data.corpora.entry import kind_of, source_hash
from standfirst.data.corpora.files import Document, is_post
from standfirst.data.corpora.posts import MARKDOWN, Post
from standfirst.data.errors import BadInput, StandfirstError
from standfirst.data.settings.corpus import Columns
from standfirst.data.store.atomic import atomic
from standfirst.publish.conventions import Conventions
from standfirst.publish.filling import Filling
from standfirst.publish.history import History
from standfirst.publish.results import Proposal, read_results

_TABLE_IS_THE_RESULT = (
    "apply fills in only a site's posts: for other articles, the table is the result"
)
_CHANGED = "it has changed since the table was made: run the command that made the table again"


@dataclass(frozen=True)
class Outcome:
    """What was done to a post, or would be."""

    id: str
    diff: str = ""
    filled: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    kept: int = 0  # values of the tables that the post has its own for
    refusal: str = ""


def apply_results(
    results: Iterable[Path], corpus: Path, columns: Columns, write: bool
) -> Iterator[Outcome]:
    """Yield the outcome for each post in the tables. Nothing changes unless `write` is true."""
    if not corpus.exists():
        raise StandfirstError(f"{corpus} does not exist")
    proposals = read_results(results)
    root = Path(os.path.abspath(corpus))
    if not root.is_dir() and kind_of(root) in MARKDOWN:
        raise StandfirstError(f"{corpus} is one post: give the site's folder as --corpus")
    found = documents(root, columns) if root.is_dir() else []
    posts = {_nfc(document.id): document for document in found if is_post(document.path)}
    if not posts:
        raise StandfirstError(f"{corpus} has no Markdown posts, and {_TABLE_IS_THE_RESULT}")
    conventions, history = Conventions(posts.values()), History()
    for proposal in proposals:
        document = _document(proposal, root, posts)
        try:
            if document:
                yield _apply(proposal, document, root, conventions, history, write)
            elif kind_of(Path(proposal.source or proposal.id)) in MARKDOWN:
                raise BadInput(f"there is no such post in {corpus}")
            else:
                yield Outcome(proposal.id, notes=[_TABLE_IS_THE_RESULT])
        except BadInput as error:
            yield Outcome(proposal.id, refusal=str(error))


def _document(proposal: Proposal, root: Path, posts: dict[str, Document]) -> Document | None:
    """Find the post by its file or, where the site has moved, by its id."""
    source = Path(proposal.source)
    if source.is_relative_to(root) and (
        post := posts.get(_nfc(source.relative_to(root).as_posix()))
    ):
        return post
    return posts.get(_nfc(proposal.id))


def _nfc(name: str) -> str:
    """Join a file name's accents to their letters, as macOS does not and a spreadsheet may."""
    return unicodedata.normalize("NFC", name)


def _apply(
    proposal: Proposal,
    document: Document,
    root: Path,
    conventions: Conventions,
    history: History,
    write: bool,
) -> Outcome:
    path = Path(os.path.realpath(document.path))
    if not path.is_relative_to(os.path.realpath(root)):
        raise BadInput(
            f"it is linked from outside the corpus: apply it with --corpus {path.parent}"
        )
    if path.suffix.lower() == ".gz":
        raise BadInput("it is gzipped")
    if proposal.conflict:
        raise BadInput(f"{proposal.conflict} contradicts an earlier row: delete one of the two")
    if "" in proposal.hashes:
        raise BadInput("its row has no source_hash, so it may have changed since")
    post = Post.open(document.path, document.finder, document.columns)
    old_hash = source_hash(post.content)
    is_known = proposal.hashes <= history.forebears(old_hash)
    try:
        filling = Filling(post, proposal, conventions)
    except BadInput:
        if is_known:
            raise
        raise BadInput(_CHANGED) from None
    # The tables may have been applied on another machine, whose history we lack.
    if not is_known and (filling.filled or not filling.was_applied):
        raise BadInput(_CHANGED)
    if not filling.filled:
        return Outcome(document.id, notes=filling.notes, kept=filling.kept)
    content = filling.content()
    if write:
        history.record(old_hash, source_hash(content))
        if filling.filled["lead images"]:
            history.record_lead_image(source_hash(content))
        _write(path, post.content, content)
    diff = _diff(document.id, post.source, filling.source)
    return Outcome(document.id, diff, filling.filled, filling.notes, filling.kept)


def _write(path: Path, old: bytes, new: bytes) -> None:
    try:
        with atomic(path) as temporary:
            temporary.write_bytes(new)
            shutil.copymode(path, temporary)
            if path.read_bytes() != old:
                raise BadInput(_CHANGED)
    except PermissionError as error:
        raise BadInput(f"it cannot be written: {error.strerror}") from None


def _diff(name: str, old: str, new: str) -> str:
    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), name, name, n=0, lineterm="")
    return "\n".join(lines)
