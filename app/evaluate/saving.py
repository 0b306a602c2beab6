"""An evaluation on disk: its predictions, its scores, and a page to look at."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from standfirst.data.progress import counted
from standfirst.data.store.atomic import write_json, write_text
from standfirst.data.store.keys import digest
from standfirst.display import with_interval
from standfirst.report.page import write_evaluation

_WORST = 10


@dataclass(frozen=True)
class Scoreboard:
    header: list[str]
    rows: list[list[Any]]
    method: str

    @classmethod
    def of(cls, report: dict[str, Any], metrics: Mapping[str, str], method: str) -> "Scoreboard":
        """Lay out a report's scores above its baselines'. `metrics` has each score's heading."""
        shown = [name for name in metrics if report[name] is not None]
        ours = [with_interval(report[name], report["intervals"].get(name)) for name in shown]
        rows: list[list[Any]] = [["standfirst", *ours]]
        for baseline, scores in report["baselines"].items():
            if any(score is not None for score in scores.values()):
                rows.append([baseline.replace("_", " "), *map(scores.get, shown)])
        return cls(["", *(metrics[name] for name in shown)], rows, method)


def save_evaluation(
    work: Path,
    rows: list[dict[str, Any]],
    report: dict[str, Any],
    board: Scoreboard,
    merits: Sequence[float],  # of each row, to find the worst
    card: Callable[[int, bool], str],  # a row's HTML, in full or brief
    page: Path | None,
) -> dict[str, Any]:
    """Write the evaluation's files, and return its report with their paths."""
    folder = work / "evaluations" / digest(rows, board.method)[:12]
    page = page or folder / "report.html"
    report = report | {"predictions": str(folder / "predictions.jsonl"), "report": str(page)}
    write_text(folder / "predictions.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    write_json(folder / "scores.json", report)
    worst = sorted(range(len(rows)), key=merits.__getitem__)[: min(_WORST, len(rows) // 2)]
    notes = [board.method, *report.get("notes", [])]
    every = counted(range(len(rows)), "report", len(rows), "results")
    write_evaluation(page, (board.header, board.rows), notes, worst, every, card)
    return report
