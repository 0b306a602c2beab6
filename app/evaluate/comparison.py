"""Testing two evaluations of the same articles against each other."""

import json
from pathlib import Path
from typing import Any

from standfirst.data.errors import StandfirstError
from standfirst.model.metrics.statistics import column, paired_test
from standfirst.model.metrics.summaries import METRICS


def compare(first: Path, second: Path) -> dict[str, dict[str, Any]]:
    left, right = (
        {key: row["scores"] for key, row in read_predictions(path).items()}
        for path in (first, second)
    )
    if left.keys() != right.keys():
        raise StandfirstError(f"{first} and {second} hold other articles, so they cannot be paired")
    tests = {}
    for name in METRICS:
        if both := [key for key in left if name in left[key] and name in right[key]]:
            tests[name] = paired_test(
                *(column([side[k] for k in both], name) for side in (left, right))
            )
    return tests


def read_predictions(path: Path) -> dict[tuple[str, str], dict[str, Any]]:
    """Read the rows that `eval` saved, by id and text key."""
    try:
        with (path / "predictions.jsonl" if path.is_dir() else path).open(encoding="utf-8") as file:
            return {
                (row["id"], row["key"]): row for row in map(json.loads, file) if "scores" in row
            }
    except (ValueError, KeyError, TypeError):
        raise StandfirstError(f"{path} is not a predictions.jsonl that eval saved") from None
