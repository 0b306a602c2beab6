"""`standfirst reproduce`: the runs behind the paper's Tables 2 and 3 and Figure 4."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

from standfirst.cli.compare import compare
from standfirst.data.store.atomic import write_json, write_text
from standfirst.display import print_json, print_text
from standfirst.evaluate.summaries import evaluate_summaries
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.training.processes import process_group
from standfirst.reproduce.tables import plot_alphas, tables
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


def main(args: Namespace) -> None:
    workspace = Workspace.from_arguments(args)
    base = workspace.work.recipe()
    sweep = {alpha: f"alpha {alpha:g}" for alpha in args.alphas} | {base.train.alpha: "EGMS"}
    changes = {name: [f"train.alpha={alpha}"] for alpha, name in sweep.items()}
    recipes = {name: base.changed(*change) for name, change in (SYSTEMS | changes).items()}
    runs = {}
    with process_group():
        for name, recipe in recipes.items():
            log.info(f"== training {name}")
            runs[name] = train_summarizer(workspace, workspace.plan(), recipe)
    results: dict[str, Any] = {}
    for name, run in runs.items():
        if run is None:
            return  # Under torchrun, the first process evaluates alone.
        log.info(f"== evaluating {name}")
        checkpoints = [Checkpoint.open(folder) for folder, _ in run.best()]
        results[name] = evaluate_summaries(workspace, checkpoints)
        pair = (Path(results[system]["predictions"]) for system in (name, "EGMS"))
        results[name]["against_egms"] = compare(*pair)
    path = workspace.work.folder / RESULTS
    text = tables(results, workspace.work.corpus or "", workspace.work.recipe_name or "default")
    write_json(path, results)
    write_text(path.with_name("tables.md"), text + "\n")
    plot_alphas(
        {alpha: results[name] for alpha, name in sweep.items()},
        results["EGMS"],
        path.with_name("figure4.png"),
    )
    print_json(results) if args.json else print_text(
        f"{text}\n\nThe tables and the plot are in {path.parent}"
    )
