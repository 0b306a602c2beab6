"""`ingest`: a row an article, with clean text, sentences, a split and its images' keys."""

import errno
import logging
import os
import stat
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import pyarrow as pa

from standfirst.data.corpora.account import Account
from standfirst.data.corpora.entry import Draft, Entry, ImageRef
from standfirst.data.corpora.references import separate_summary
from standfirst.data.corpora.splits import SPLIT_NAMES
from standfirst.data.corpus import Corpus
from standfirst.data.errors import BadInput, StandfirstError, one_line
from standfirst.data.records import ARTICLE
from standfirst.data.store.keys import bucket, digest, digest_bytes
from standfirst.data.store.shards import Failure
from standfirst.data.text import detokenize, is_tokenized, sentence_spans, split_sentences
from standfirst.pipeline.review import SHOWN, warn_each
from standfirst.pipeline.stage import Exported, Keyed, Stage
from standfirst.pipeline.upstream import Upstream

log = logging.getLogger(__name__)

MAX_IMAGE_BYTES = 200 << 20
_CHUNK_BYTES = 16 << 20  # A table's rows may carry their images, of megabytes each.
_SPLIT_BY_ID = ["train"] * 8 + ["validation", "test"]
_IMAGE_COLUMNS = (
    "images image_keys image_paths image_bytes captions more_captions alt_texts".split()
)


@dataclass
class Ingest(Stage):
    references: bool = True  # False drops summaries and splits, which new articles do not need

    name = "ingest"
    version = 3
    reads = ()
    divided = False
    rows_per_process = 500
    typical_row = (0.002, 6_000)

    def __post_init__(self) -> None:
        self._accounts: list[Account] = []  # of the last scan that ran to its end

    @classmethod
    def has_input(cls, upstream: Upstream) -> bool:
        return upstream.plan.entries is not None

    @classmethod
    def create(cls, upstream: Upstream) -> Self:
        return cls(upstream.plan.references)

    def inputs(self, upstream: Upstream) -> Keyed:
        assert upstream.plan.entries is not None
        accounts, heaviest = {}, 1
        for entry in upstream.plan.entries():
            if entry.account:
                accounts[id(entry.account)] = entry.account
            heaviest = max(heaviest, entry.carried)
            yield entry.key, Entry(entry.key, entry.name, entry.read)
        # The runner lists the inputs before it cuts them into chunks.
        fitting = max(1, _CHUNK_BYTES // heaviest)
        self.chunk_size = min(Stage.chunk_size, fitting)  # type: ignore[misc]
        self._accounts = list(accounts.values())

    def settings(self) -> dict[str, Any]:
        return {"references": self.references}

    def prepare(self, item: Entry) -> dict[str, Any]:
        try:
            draft = item.read()
            if self.references:
                separate_summary(draft)
            else:
                draft = replace(draft, summary=[], split="test")
            return _row(draft)
        except (ValueError, RecursionError) as error:  # from a parser, on this document alone
            raise BadInput(f"it cannot be read: {one_line(error)}") from None

    def compute(self, prepared: list[dict[str, Any]]) -> pa.RecordBatch:
        return pa.RecordBatch.from_pylist(prepared, ARTICLE)

    def provide(self, upstream: Upstream) -> Upstream:
        rows = upstream.rows(self.name)
        positions = rows.locate(upstream.statuses[self.name].listed)
        return replace(upstream, ingested=Corpus(rows, positions[positions >= 0]))

    def review(self, upstream: Upstream, changed: bool) -> None:
        if not upstream.corpus:
            failures = list(upstream.statuses[self.name].failures.values())
            first = "".join(f": {failure.name}: {failure.reason}" for failure in failures[:1])
            raise StandfirstError(f"the input has no usable article{first}")
        ids, images, missing = Counter[str](), 0, []
        for row in upstream.corpus.read("id", "image_keys", "missing_images"):
            ids[row["id"]] += 1
            images += len(row["image_keys"])
            missing += [
                f"missing image {image['image'][:200]} of {row['id']}: {image['reason']}"
                for image in row["missing_images"]
            ]
        warn_each(upstream, missing, "more images are missing", SHOWN if changed else 1)
        if repeated := [name for name, count in ids.items() if count > 1]:
            log.warning(f"{len(repeated):,} duplicate ids, all kept: {', '.join(repeated[:SHOWN])}")
        self._give_account(upstream, images, len(missing), changed)

    def _give_account(self, upstream: Upstream, images: int, missing: int, changed: bool) -> None:
        """Say what was left out, and then what was read, unless nothing is new."""
        omissions = [line for account in self._accounts for line in account.omissions()]
        for line in dict.fromkeys(omissions):
            log.warning(line)
        if changed and (upstream.plan.cache.is_durable or omissions):
            files = Counter(
                kind for account in self._accounts for kind in account.files().elements()
            )
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in files.most_common())
            failed = len(upstream.statuses[self.name].failures)
            log.info(
                (f"files read: {kinds}; " if kinds else "")
                + f"articles: {len(upstream.corpus):,} read, {failed:,} failed; "
                + f"images: {images:,} found, {missing:,} missing"
            )

    def problems(self, upstream: Upstream) -> Iterator[Failure]:
        yield from super().problems(upstream)
        for row in upstream.corpus.read("id", "missing_images"):
            for image in row["missing_images"]:
                yield Failure(image["image"], f"missing from {row['id']}: {image['reason']}")

    @classmethod
    def export(cls, upstream: Upstream) -> Exported:
        return upstream.corpus.read(
            *("id", "split", "subset", "title", "text", "summary"),
            *("images", "captions", "more_captions", "alt_texts"),
            *("gold_images", "added_images", "missing_images", "source", "source_hash"),
        )


def _row(draft: Draft) -> dict[str, Any]:
    tokenized = draft.tokenized or is_tokenized(draft.text)

    def clean(text: str) -> str:
        text = unicodedata.normalize("NFC", _encodable(text))
        text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip()
        return detokenize(text) if tokenized and text else text

    title, text = " ".join(clean(draft.title).split()), clean(draft.text)
    images: dict[str, list[Any]] = {column: [] for column in _IMAGE_COLUMNS}
    missing = []
    for image in draft.images:
        name = _encodable(image.name)
        caption, *more = (" ".join(clean(c).split()) for c in (image.caption, *image.more_captions))
        alt = caption if image.alt is None else " ".join(clean(image.alt).split())
        try:
            key = _image_key(image)
        except BadInput as error:
            missing.append({"image": name, "caption": caption, "reason": str(error)})
            continue
        cells = name, key, image.path, image.content, caption, more, alt
        for column, cell in zip(_IMAGE_COLUMNS, cells, strict=True):
            images[column].append(cell)
    if not (title or text or images["images"]):
        lost = "".join(f" ({image['image']}: {image['reason']})" for image in missing[:1])
        raise BadInput(f"it has no text and no image{lost}")
    return {
        "id": _encodable(draft.id),
        "split": _split(draft),
        "subset": draft.subset,
        "title": title,
        "text": text,
        "summary": "\n".join(s for part in draft.summary for s in split_sentences(clean(part))),
        "sentences": sentence_spans(text),
        "text_key": digest(title, text),
        **images,
        "gold_images": list(map(_encodable, draft.gold_images)),
        "added_images": list(map(_encodable, draft.added_images)),
        "missing_images": missing,
        "source": _encodable(draft.source),
        "source_hash": draft.source_hash,
    }


def _encodable(text: str) -> str:
    """Replace half surrogate pairs: JSON escapes and file names can hold them, and Arrow cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _split(draft: Draft) -> str:
    if not draft.split:
        return _SPLIT_BY_ID[bucket(draft.id, len(_SPLIT_BY_ID))]
    if draft.split.lower() not in SPLIT_NAMES:
        raise BadInput(f"its split is '{draft.split}', not train, validation or test")
    return SPLIT_NAMES[draft.split.lower()]


def _image_key(image: ImageRef) -> str:
    if image.content is not None:
        return digest_bytes(image.content)
    if image.path is None:
        raise BadInput(image.problem)
    if image.path != _encodable(image.path):
        raise BadInput("its path is not UTF-8: rename it")
    try:
        status = os.stat(image.path)
        if not stat.S_ISREG(status.st_mode):
            raise BadInput("it is not a file")
        if status.st_size > MAX_IMAGE_BYTES:
            raise BadInput(f"it is larger than the limit of {MAX_IMAGE_BYTES >> 20} MB")
        with open(image.path, "rb", buffering=0) as file:
            return digest_bytes(file.readall())
    except (FileNotFoundError, ValueError):
        raise BadInput("there is no such file") from None
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP):
            raise  # The disk's fault, and not this image's.
        raise BadInput(error.strerror) from None
