"""`standfirst picker`: fit the picker to the gold images, and cross-validate it."""

from argparse import Namespace
from typing import Any

from standfirst.data.errors import StandfirstError
from standfirst.display import print_json, print_text, table, with_interval
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.metrics.statistics import interval, mean
from standfirst.model.picker.fitting import cross_validated
from standfirst.model.picker.weights import LinearPicker
from standfirst.pick import FEWEST, labelled_articles, store_fitted, stored_picker
from standfirst.summarize import work_recipe
from standfirst.workspace import Workspace, last_checkpoints


def main(args: Namespace) -> None:
    workspace = Workspace.from_arguments(args)
    work = workspace.work
    given = [Checkpoint.open(args.checkpoint)] if args.checkpoint else []
    checkpoint = next(iter(given or last_checkpoints(work, "summarize")), None)
    recipe = work_recipe(work, checkpoint)
    if not recipe.pick.may_fit():
        raise StandfirstError("this recipe sets the picker's weights itself, or pick.fit=false")
    workspace.run(plan := workspace.plan(recipe), "ingest")
    if len(labelled := labelled_articles(plan, checkpoint)) < FEWEST:
        raise StandfirstError(
            f"fitting needs {FEWEST} articles outside the test split that have a gold image and "
            "another image"
        )
    store_fitted(plan, labelled, folder := checkpoint.folder if checkpoint else work.folder)
    picker, hits = (
        stored_picker(plan, folder),
        cross_validated(labelled, LinearPicker.fixed(recipe.pick)),
    )
    scores: dict[str, dict[str, Any]] = {
        name: {"ip": mean(own), "interval": interval(own)} for name, own in hits.items()
    }
    if args.json:
        print_json({"articles": len(labelled), "weights": picker.weights, "scores": scores})
        return
    rows = (
        [name, with_interval(own["ip"], own["interval"]), picker.weights.get(name)]
        for name, own in scores.items()
    )
    print_text(table(["picks by", "IP", "fitted weight"], rows))
    print_text(f"{len(labelled):,} articles outside the test split; 10 folds; 95% intervals")
