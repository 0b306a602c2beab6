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

from standfirst.data.corpora.entry import Draft, Entry, ImageRef
from standfirst.data.corpora.markdown import is_markdown, plain_text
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
_SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_SPLIT_BY_ID = ["train"] * 8 + ["validation", "test"]


@dataclass
class Ingest(Stage):
    references: bool = True  # False drops summaries, splits and gold images: new articles need none

    name = "ingest"
    version = 2
    reads = ()
    divided = False
    rows_per_process = 500
    typical_row = (0.002, 6_000)

    @classmethod
    def has_input(cls, upstream: Upstream) -> bool:
        return upstream.plan.entries is not None

    @classmethod
    def create(cls, upstream: Upstream) -> Self:
        return cls(upstream.plan.references)

    def inputs(self, upstream: Upstream) -> Keyed:
        assert upstream.plan.entries is not None
        return ((entry.key, entry) for entry in upstream.plan.entries())

    def settings(self) -> dict[str, Any]:
        return {"references": self.references}

    def prepare(self, item: Entry) -> dict[str, Any]:
        try:
            draft = item.read()
            if not self.references:
                draft.summary, draft.gold_images, draft.split = [], [], "test"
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
        ids, missing = Counter[str](), []
        for row in upstream.corpus.read("id", "missing_images"):
            ids[row["id"]] += 1
            missing += [
                f"missing image {image['image'][:200]} of {row['id']}: {image['reason']}"
                for image in row["missing_images"]
            ]
        warn_each(upstream, missing, "more images are missing", SHOWN if changed else 1)
        if repeated := [name for name, count in ids.items() if count > 1]:
            log.warning(f"{len(repeated):,} duplicate ids, all kept: {', '.join(repeated[:SHOWN])}")

    def problems(self, upstream: Upstream) -> Iterator[Failure]:
        yield from super().problems(upstream)
        for row in upstream.corpus.read("id", "missing_images"):
            for image in row["missing_images"]:
                yield Failure(image["image"], f"missing from {row['id']}: {image['reason']}")

    @classmethod
    def export(cls, upstream: Upstream) -> Exported:
        images = "images", "captions", "more_captions", "gold_images", "missing_images"
        return upstream.corpus.read("id", "split", "subset", "title", "text", "summary", *images)


def _row(draft: Draft) -> dict[str, Any]:
    tokenized = draft.tokenized or is_tokenized(draft.text)

    def clean(text: str) -> str:
        text = unicodedata.normalize("NFC", _encodable(text))
        text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip()
        if not tokenized and is_markdown(text):
            return plain_text(text)
        return detokenize(text) if tokenized and text else text

    title, text = " ".join(clean(draft.title).split()), clean(draft.text)
    found, missing = [], []
    for image in draft.images:
        name = _encodable(image.name)
        caption, *more = (" ".join(clean(c).split()) for c in (image.caption, *image.more_captions))
        try:
            found.append((name, _image_key(image), image.path, image.content, caption, more))
        except BadInput as error:
            missing.append({"image": name, "caption": caption, "reason": str(error)})
    if not (title or text or found):
        lost = "".join(f" ({image['image']}: {image['reason']})" for image in missing[:1])
        raise BadInput(f"it has no text and no image{lost}")
    columns = ("images", "image_keys", "image_paths", "image_bytes", "captions", "more_captions")
    return {
        "id": _encodable(draft.id),
        "split": _split(draft),
        "subset": draft.subset,
        "title": title,
        "text": text,
        "summary": "\n".join(s for part in draft.summary for s in split_sentences(clean(part))),
        "sentences": sentence_spans(text),
        "text_key": digest(title, text),
        **{column: [image[index] for image in found] for index, column in enumerate(columns)},
        "gold_images": list(map(_encodable, draft.gold_images)),
        "missing_images": missing,
    }


def _encodable(text: str) -> str:
    """JSON escapes and file names can hold half a surrogate pair, which Arrow cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _split(draft: Draft) -> str:
    if not draft.split:
        return _SPLIT_BY_ID[bucket(draft.id, len(_SPLIT_BY_ID))]
    if draft.split.lower() not in _SPLIT_NAMES:
        raise BadInput(f"its split is '{draft.split}', not train, validation or test")
    return _SPLIT_NAMES[draft.split.lower()]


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
