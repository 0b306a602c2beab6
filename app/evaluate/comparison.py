"""Testing two systems' results for the same articles or images against each other."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from standfirst.data.errors import StandfirstError
from standfirst.evaluate.submissions import Row, Submission, captions_against, scored_against
from standfirst.model.metrics.statistics import column, mean, paired_test


def paired_tests(first: Sequence[Row], second: Sequence[Row]) -> dict[str, dict[str, Any]]:
    """Test each score that both sides have. Their rows are of the same articles, in one order."""
    pairs = [(left["scores"], right["scores"]) for left, right in zip(first, second, strict=True)]
    tests = {}
    for name in dict.fromkeys(name for left, right in pairs for name in left if name in right):
        both = [pair for pair in pairs if name in pair[0] and name in pair[1]]
        left, right = (column(side, name) for side in zip(*both, strict=True))
        tests[name] = {"first": mean(left), "second": mean(right), **paired_test(left, right)}
    return tests


def scored_by_their_references(submissions: Sequence[Submission], scorer: str) -> list[list[Row]]:
    """Score the files afresh against the references that `eval` saved in one of them, or both."""
    first = submissions[0]
    field = "references" if first.has_captions else "reference"
    saved = [s for s in submissions if all(field in row for row in s.rows)]
    if not saved:
        raise StandfirstError("neither file was saved by eval, with its references: give --corpus")
    articles = [sorted(zip(s.names(), (r.get("key") for r in s.rows), strict=True)) for s in saved]
    if articles[0] != articles[-1]:
        paths = " and ".join(str(submission.path) for submission in saved)
        raise StandfirstError(f"{paths} hold other articles, so they cannot be paired")
    if first.has_captions:
        return [captions_against(submission, saved[0].rows)[0] for submission in submissions]
    keys = [row | {"gold_images": row.get("goldimages") or []} for row in saved[0].rows]
    return [scored_against(submission, keys, scorer)[0] for submission in submissions]


def read_predictions(path: Path) -> dict[tuple[str, str], dict[str, Any]]:
    """Read the rows that `eval` saved, by id and text key."""
    try:
        with (path / "predictions.jsonl" if path.is_dir() else path).open(encoding="utf-8") as file:
            return {
                (row["id"], row["key"]): row for row in map(json.loads, file) if "scores" in row
            }
    except (ValueError, KeyError, TypeError):
        raise StandfirstError(f"{path} is not a predictions.jsonl that eval saved") from None
