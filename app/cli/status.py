"""`standfirst status`: each stage's rows, why it is stale, what is left, and the runs."""

from argparse import ArgumentParser, Namespace
from datetime import timedelta
from typing import Any

from tqdm import tqdm

from standfirst.cli.options import (
    add_json_option,
    add_work_options,
    open_workspace,
)
from standfirst.data.store.work_folder import WorkFolder
from standfirst.display import print_json, print_text, table
from standfirst.request import input_paths as request_inputs
from standfirst.status import stage_statuses, training_runs


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--runs", action="store_true", help="show only the training runs")
    add_work_options(parser)
    add_json_option(parser)


def main(args: Namespace) -> None:
    workspace = open_workspace(args)
    work = workspace.work
    if args.json:
        print_json(training_runs(work) if args.runs else stage_statuses(workspace))
        return
    if not args.runs:
        rows = [_stage_row(*stage) for stage in stage_statuses(workspace).items()]
        _print_inputs(work)
        header = ["stage", "done", "to do", "failed", "disk", "disk to come", "time left", ""]
        print_text(table(header, rows))
    if runs := training_runs(work):
        header = ["run", "task", "steps", "validation loss", "", "differs in"]
        print_text("\n" + table(header, map(_run_row, runs)))
    else:
        print_text("nothing is trained here")


def _print_inputs(work: WorkFolder) -> None:
    print_text(f"corpus: {work.corpus or 'none'}")
    print_text(f"graph:  {work.kg or 'from the corpus'}")
    print_text(f"faces:  {work.gallery or 'no gallery'}")
    print_text(f"recipe: {work.recipe_name or 'default'}")
    for saved in work.requests:
        first, *more = request_inputs(saved)
        print_text(f"{saved['task']}: {first}" + (f" and {len(more):,} more" if more else ""))


def _stage_row(name: str, stage: dict[str, Any]) -> list[object]:
    counts = [stage[count] for count in ("done", "todo", "failed")]
    sizes = [tqdm.format_sizeof(stage[n], "B") if stage[n] else "" for n in ("bytes", "bytes_left")]
    time_left = timedelta(seconds=round(stage["seconds_left"])) if stage["seconds_left"] else ""
    return [name, *counts, *sizes, time_left, stage["note"]]


def _run_row(run: dict[str, Any]) -> list[object]:
    state = "in use" if run["in_use"] else "finished" if run["checkpoint"] else "interrupted"
    loss = "" if run["validation_loss"] is None else f"{run['validation_loss']:.4f}"
    settings = " ".join(f"{name}={value}" for name, value in run["settings"].items())
    return [run["run"], run["task"], run["steps"], loss, state, settings]
