"""The runs behind the paper's Tables 2 and 3 and Figure 4."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from standfirst.data.store.atomic import write_json, write_text
from standfirst.evaluate.comparison import paired_tests, read_predictions
from standfirst.evaluate.summaries import evaluate_summaries
from standfirst.model.checkpoint import Checkpoint
from standfirst.reproduce.tables import UNTRAINED, plot_alphas, tables
from standfirst.train import train_summarizer
from standfirst.workspace import Workspace

log = logging.getLogger(__name__)

RESULTS = Path("reproduction/results.json")
SYSTEMS = {
    "EGMS": [],
    "BART": ["model.images=none"],
    "w/o IS": ["train.alpha=0"],
    "w/o EI": ["model.images=text-image"],
    "w/o TI": ["model.images=entity-image"],
}


def reproduce(workspace: Workspace, alphas: Sequence[float]) -> tuple[dict[str, Any], str] | None:
    """Train and score every system. Return the results and their tables, in the first process."""
    from standfirst.model.training.processes import process_group

    work, base = workspace.work, workspace.work.recipe()
    sweep = {alpha: f"alpha {alpha:g}" for alpha in alphas} | {base.train.alpha: "EGMS"}
    changes = SYSTEMS | {name: [f"train.alpha={alpha}"] for alpha, name in sweep.items()}
    runs = {}
    with process_group():
        for name, change in changes.items():
            log.info(f"== training {name}")
            runs[name] = train_summarizer(workspace, base.changed(*change))

    systems: dict[str, list[Checkpoint]] = {}
    for name, run in runs.items():
        if run is None:
            return None  # Under torchrun, the first process evaluates alone.
        systems[name] = [Checkpoint.open(folder) for folder, _ in run.best()]
    systems[UNTRAINED] = []

    results: dict[str, Any] = {}
    for name, checkpoints in systems.items():
        log.info(f"== evaluating {name}")
        results[name] = evaluate_summaries(replace(workspace, settings={}), checkpoints)
        # By the stored scores, which are means over the run's best checkpoints.
        saved = (
            read_predictions(Path(results[system]["predictions"])) for system in (name, "EGMS")
        )
        results[name]["against_egms"] = paired_tests(*(list(rows.values()) for rows in saved))

    path = work.folder / RESULTS
    text = tables(results, work.corpus or "", work.recipe_name or "default")
    write_json(path, results)
    write_text(path.with_name("tables.md"), text + "\n")
    by_alpha = {alpha: results[name] for alpha, name in sweep.items()}
    plot_alphas(by_alpha, results["EGMS"], path.with_name("figure4.png"))
    return results, text
