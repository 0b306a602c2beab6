"""An evaluation on disk: its predictions, its scores, and a page to look at."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from standfirst.data.progress import counted
from standfirst.data.store.atomic import write_json, write_text
from standfirst.data.store.keys import digest
from standfirst.report.page import grid, heading, listing, note, write_page

_WORST = 10


@dataclass(frozen=True)
class Scoreboard:
    header: list[str]
    rows: list[list[Any]]
    method: str


def save_evaluation(
    work: Path,
    rows: list[dict[str, Any]],
    report: dict[str, Any],
    board: Scoreboard,
    merits: Sequence[float],  # of each row, to find the worst
    card: Callable[[int, bool], str],  # a row's HTML, in full or brief
    page: Path | None,
) -> dict[str, Any]:
    """Returns the report with the paths of what was written."""
    folder = work / "evaluations" / digest(rows, board.method)[:12]
    page = page or folder / "report.html"
    report = report | {"predictions": str(folder / "predictions.jsonl"), "report": str(page)}
    write_text(folder / "predictions.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    write_json(folder / "scores.json", report)
    worst = sorted(range(len(rows)), key=merits.__getitem__)[: min(_WORST, len(rows) // 2)]
    write_page(
        page,
        "Evaluation",
        [grid(board.header, board.rows), note(board.method), *map(note, report.get("notes", []))],
        [heading("The worst cases"), *(card(index, True) for index in worst)] if worst else [],
        [heading("All results")],
        listing(counted(range(len(rows)), "report", len(rows), "results"), card),
    )
    return report
