"""Scoring any system's results against a corpus, with the metrics and baselines of `eval`."""

import logging
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa

from standfirst.data.captioned_images import captioned_images
from standfirst.data.errors import BadInput, StandfirstError, one_line
from standfirst.data.records import SPLITS
from standfirst.evaluate.summaries import summary_report
from standfirst.model.metrics.captions import CaptionScorer
from standfirst.model.metrics.statistics import interval
from standfirst.model.metrics.summaries import answers, with_scores
from standfirst.pipeline.upstream import Upstream
from standfirst.publish.results import table_records

log = logging.getLogger(__name__)

Row = dict[str, Any]
Splits = Sequence[str]
_NAMED = 10  # of the ids that are missing or unknown; the report has them all


@dataclass(frozen=True)
class Submission:
    """A file of `{id, summary, image}` or of `{image, caption}` rows."""

    path: Path
    rows: list[Row]

    @classmethod
    def read(cls, path: Path) -> "Submission":
        path = path / "predictions.jsonl" if path.is_dir() else path
        try:
            submission = cls(path, [record for _, record in table_records(path)])
        except (BadInput, pa.ArrowException) as error:
            raise StandfirstError(f"{path}: {one_line(error)}") from None
        if not submission.rows or not all(submission.key in row for row in submission.rows):
            raise StandfirstError(
                f"{path}: each row needs an id and its results, or an image and its caption"
            )
        return submission

    @property
    def has_captions(self) -> bool:
        return all("caption" in row and "summary" not in row for row in self.rows)

    @property
    def key(self) -> str:
        return "image" if self.has_captions else "id"

    def names(self) -> list[str]:
        return [str(row[self.key]) for row in self.rows]

    def matched(self, wanted: Sequence[str]) -> tuple[list[Row], dict[str, list[str]]]:
        """Find each wanted name's row, or an empty one. Also list the missing and the unknown."""
        by_name = defaultdict[str, deque[Row]](deque)
        for name, row in zip(self.names(), self.rows, strict=True):
            by_name[name].append(row)
        rows = [by_name[name].popleft() if by_name[name] else {} for name in wanted]
        strays = {
            "missing": [name for name, row in zip(wanted, rows, strict=True) if not row],
            "unknown": [name for name, left in by_name.items() if left],
        }
        if not any(rows):
            raise StandfirstError(f"{self.path} has no {self.key} of these, such as {wanted[0]}")
        fates = {"missing": "are missing, and count as wrong", "unknown": "are unknown or repeated"}
        for kind, names in strays.items():
            if names:
                log.warning(
                    f"{self.path}: {len(names):,} {fates[kind]}: {', '.join(names[:_NAMED])}"
                )
        return rows, strays


def score(submission: Submission, upstream: Upstream, splits: Splits) -> tuple[list[Row], Row]:
    """Return the scored rows and their report. With no `splits`, the file's own are scored."""
    scorer = _score_captions if submission.has_captions else _score_summaries
    return scorer(submission, upstream, splits)


def _score_summaries(
    submission: Submission, upstream: Upstream, splits: Splits
) -> tuple[list[Row], Row]:
    whole, recipe = upstream.corpus, upstream.plan.recipe
    ids = {name: [row["id"] for row in whole.split(name).read("id")] for name in SPLITS}
    splits = splits or _splits_covered(submission, ids)
    positions = np.concatenate([whole.split(name).positions for name in splits])
    corpus = whole.take(np.flatnonzero(np.isin(whole.positions, positions)))
    if not any(labels.summary or labels.gold_images for labels in corpus.labels()):
        raise StandfirstError("the corpus has no summary or gold image to score these against")
    shards = replace(upstream, ingested=corpus).shards()
    keys = [answers(labelled) for labelled in shards.labelled_samples(corpus)]
    rows, strays = scored_against(submission, keys, recipe.eval.rouge)
    report: Row = summary_report(rows, shards, recipe) | strays
    report["baselines"].pop("teacher_title")  # It would need the image model.
    return rows, report | {"split": " and ".join(splits), "picker": None, "checkpoints": []}


def scored_against(
    submission: Submission, keys: Sequence[Row], scorer: str
) -> tuple[list[Row], dict[str, list[str]]]:
    """Score afresh, whatever scores the file holds. Only the columns that it has are scored."""
    given, strays = submission.matched([str(key["id"]) for key in keys])
    columns = {column for row in submission.rows for column in row}
    rows = []
    for key, row in zip(keys, given, strict=True):
        summary, gold = row.get("summary") or "", key["gold_images"]
        rows.append(
            {
                "id": key["id"],
                "reference": key["reference"] if "summary" in columns else "",
                "gold_images": gold if "image" in columns else [],
                "summary": "\n".join(map(str, summary))
                if isinstance(summary, list)
                else str(summary),
                "image": _as_named(row.get("image"), gold),
                "scorer_image": row.get("scorerimage"),
            }
        )
    return with_scores(rows, scorer), strays


def _score_captions(
    submission: Submission, upstream: Upstream, splits: Splits
) -> tuple[list[Row], Row]:
    by_split = captioned_images(upstream.corpus, upstream.plan.max_images)
    names = {name: [image.name for image in images] for name, images in by_split.items()}
    splits = splits or _splits_covered(submission, names)
    keys = [{"image": i.name, "references": i.captions} for name in splits for i in by_split[name]]
    if not keys:
        raise StandfirstError("the corpus has no image with a caption to score these against")
    rows, report = captions_against(submission, keys)
    return rows, report | {"split": " and ".join(splits), "baselines": {}, "checkpoints": []}


def captions_against(submission: Submission, keys: Sequence[Row]) -> tuple[list[Row], Row]:
    given, strays = submission.matched([key["image"] for key in keys])
    scorer = CaptionScorer([key["references"] for key in keys], [])
    scores, ciders = scorer([str(row.get("caption") or "") for row in given])
    for note in scorer.notes:
        log.warning(note)
    rows = [{"scores": {"cider": cider / 100}} for cider in ciders]
    spread = {"cider": interval(np.array(ciders))}
    return rows, {
        **scores,
        "intervals": spread,
        "images": len(rows),
        "notes": scorer.notes,
        **strays,
    }


def _splits_covered(submission: Submission, names: dict[str, list[str]]) -> list[str]:
    """Choose the splits of which the file has at least half; or else all that it touches."""
    given = set(submission.names())
    covered = Counter(split for split in SPLITS for name in names[split] if name in given)
    mostly = [split for split in covered if 2 * covered[split] >= len(names[split])]
    return mostly or list(covered) or [split for split in SPLITS if names[split]]


def _as_named(image: object, gold: Iterable[str]) -> str | None:
    """Spell a pick as the corpus does, where one path is the end of the other."""
    if not image:
        return None
    ours = PurePosixPath(str(image).replace("\\", "/")).parts
    for name in gold:
        theirs = PurePosixPath(name.replace("\\", "/")).parts
        shared = min(len(ours), len(theirs))
        if shared and ours[-shared:] == theirs[-shared:]:
            return name
    return str(image)
