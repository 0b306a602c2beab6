"""After a stage has run: telling the user what it skipped, and stopping if that is too much."""

import logging
from collections import Counter
from collections.abc import Mapping

from standfirst.data.corpus import Corpus
from standfirst.data.errors import StandfirstError
from standfirst.pipeline.runner import RunOptions, StageStatus

log = logging.getLogger(__name__)
_SHOWN = 5


def review(
    name: str,
    surveys: Mapping[str, StageStatus],
    corpus: Corpus | None,
    options: RunOptions,
    changed: bool,
) -> None:
    """A damaged image fails in every stage, and is mentioned for the first."""
    failures, wanted = surveys[name].failures, len(surveys[name].wanted)
    known = {key for stage, own in surveys.items() if stage != name for key in own.failures}
    fresh = [f"{name} skipped {f.name}: {f.reason}" for k, f in failures.items() if k not in known]
    _warn(fresh, f"more were skipped by {name}")
    if name == "ingest":
        if not corpus:
            first = "".join(f": {f.name}: {f.reason}" for f in list(failures.values())[:1])
            raise StandfirstError(f"the input has no usable article{first}")
        _report_oddities(corpus, _SHOWN if changed else 1)
    if name != "gallery" and options.too_many(len(failures), wanted):
        raise StandfirstError(
            f"{len(failures):,} of {wanted:,} rows of {name} failed: see `standfirst failed`, then "
            "mend them, or go on without them with --max-failed 1"
        )


def _report_oddities(corpus: Corpus, shown: int) -> None:
    ids, missing = Counter[str](), []
    for row in corpus.read("id", "missing_images"):
        ids[row["id"]] += 1
        missing += [
            f"missing image {image['image'][:200]} of {row['id']}: {image['reason']}"
            for image in row["missing_images"]
        ]
    _warn(missing, "more images are missing", shown)
    if repeated := [name for name, count in ids.items() if count > 1]:
        log.warning(f"{len(repeated):,} duplicate ids, all kept: {', '.join(repeated[:_SHOWN])}")


def _warn(lines: list[str], more: str, shown: int = _SHOWN) -> None:
    for line in lines[:shown]:
        log.warning(line)
    if len(lines) > shown:
        log.warning(f"{len(lines) - shown:,} {more}: `standfirst failed` lists them")
