"""`standfirst picker`: fit the picker to the gold images, and cross-validate it."""

from argparse import ArgumentParser, Namespace
from typing import Any

from standfirst.cli.options import (
    add_json_option,
    add_work_options,
    open_workspace,
)
from standfirst.data.errors import StandfirstError
from standfirst.display import print_json, print_text, table, with_interval
from standfirst.model.metrics.statistics import interval, mean
from standfirst.model.picker.fitting import cross_validated
from standfirst.pick import FEWEST, editors_choices, store_fitted, stored_picker, unfitted_picker
from standfirst.plans import choose_checkpoint


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--checkpoint", metavar="DIR", help="default: the last training run's best")
    add_work_options(parser)
    add_json_option(parser)


def main(args: Namespace) -> None:
    workspace = open_workspace(args)
    checkpoint = choose_checkpoint(args.checkpoint, workspace.work, "summarize")
    pipeline = workspace.model_pipeline(checkpoint)
    settings = pipeline.plan.recipe.pick
    if not settings.may_fit():
        raise StandfirstError("this recipe sets the picker's weights itself, or pick.fit=false")
    workspace.run(pipeline, "ingest")
    with workspace.remembering(pipeline):
        upstream, choices = editors_choices(pipeline)
    if len(choices) < FEWEST:
        raise StandfirstError(
            f"fitting needs {FEWEST} articles outside the test split whose gold image is one of "
            "several in their text"
        )
    folder = (checkpoint or workspace.work).folder
    store_fitted(upstream, choices, folder)
    weights = stored_picker(upstream, folder).weights
    scores: dict[str, dict[str, Any]] = {
        name: {"ip": mean(hits), "interval": interval(hits)}
        for name, hits in cross_validated(choices, unfitted_picker(upstream)).items()
    }
    if args.json:
        print_json({"articles": len(choices), "weights": weights, "scores": scores})
        return
    rows = (
        [name, with_interval(score["ip"], score["interval"]), weights.get(name)]
        for name, score in scores.items()
    )
    print_text(table(["picks by", "IP", "fitted weight"], rows))
    print_text(f"{len(choices):,} articles outside the test split; 10 folds; 95% intervals")
