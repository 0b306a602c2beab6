"""Scoring summaries and picks on one split, beside the baselines."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from standfirst.data.errors import StandfirstError
from standfirst.data.samples import Shards
from standfirst.data.settings.picking import PickSettings
from standfirst.display import with_interval
from standfirst.evaluate.saving import Scoreboard, save_evaluation
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.interfaces import GeneratedSummary
from standfirst.model.metrics.rouge import SCORER_NAMES, rouge
from standfirst.model.metrics.summaries import (
    METRICS,
    averaged,
    baselines,
    intervals,
    means,
    scored_predictions,
)
from standfirst.model.picker.weights import LinearPicker
from standfirst.pick import refit, stored_picker
from standfirst.pipeline.plan import Plan
from standfirst.pipeline.stages.graph import kg_identity
from standfirst.predictions import predictions
from standfirst.report.cards import summary_card
from standfirst.results import summary_of
from standfirst.summarize import summary_shards, work_recipe
from standfirst.workspace import Workspace, last_graph

log = logging.getLogger(__name__)


def evaluate_summaries(
    workspace: Workspace, checkpoints: Sequence[Checkpoint], page: Path | None = None
) -> dict[str, Any]:
    """The mean score of the checkpoints, all of one run; with none, the pretrained models'."""
    work, best = workspace.work, checkpoints[0] if checkpoints else None
    recipe = work_recipe(work, best)
    rouge([("word", "word")], recipe.eval.rouge)  # A missing scorer fails now, not hours from now.
    workspace.run(plan := workspace.plan(recipe), "ingest")
    plan.graph_shard = last_graph(work) if not best else None
    shards = _scored_shards(workspace, plan, best)
    models: list[Checkpoint | None] = [*checkpoints] or [None]
    # A picker was fitted to the gold images of the other splits, so it is not scored on those.
    folders = [model.folder if model else work.folder for model in models]
    pickers = [stored_picker(plan, f if recipe.eval.split == "test" else None) for f in folders]
    outputs = [predictions(work.folder, plan, model) for model in models]
    runs = [
        scored_predictions(
            zip(shards.labelled_samples(shards.corpus), own, strict=True), picker, recipe
        )
        for own, picker in zip(outputs, pickers, strict=True)
    ]
    rows = averaged(runs)
    scores = [row["scores"] for row in rows]
    report = {
        **means(scores),
        "intervals": intervals(scores),
        "baselines": baselines(shards.labelled_samples(shards.corpus), recipe.eval.rouge),
        "split": recipe.eval.split,
        "articles": len(rows),
        "with_gold_images": sum("ip" in row for row in scores),
        "rouge_scorer": SCORER_NAMES[recipe.eval.rouge],
        "picker": {"weights": pickers[0].weights, "fitted_to": pickers[0].articles},
        "checkpoints": [str(checkpoint.folder) for checkpoint in checkpoints],
    }
    cards = _cards(shards, recipe.pick, outputs[0], pickers[0], runs[0])
    merits = [own.get("rouge1", 1) + own.get("ip", 1) for own in scores]
    return save_evaluation(work.folder, rows, report, scoreboard(report), merits, cards, page)


def scoreboard(report: dict[str, Any]) -> Scoreboard:
    shown = [name for name in METRICS if report[name] is not None]
    ours = (with_interval(report[name], report["intervals"][name]) for name in shown)
    others = [
        [name.replace("_", " "), *map(scores.get, shown)]
        for name, scores in report["baselines"].items()
        if any(score is not None for score in scores.values())
    ]
    method = "{articles:,} {split} articles, {with_gold_images:,} with gold images; {rouge_scorer}"
    if (count := len(report["checkpoints"])) > 1:
        method += f"; the mean of {count} checkpoints"
    header = ["", *(METRICS[name] for name in shown)]
    return Scoreboard(
        header, [["standfirst", *ours], *others], method.format(**report) + "; 95% intervals"
    )


def _scored_shards(workspace: Workspace, plan: Plan, checkpoint: Checkpoint | None) -> Shards:
    """The plan narrows to the split that is scored, and its stages run on no more."""
    kg, split = workspace.work.kg, plan.recipe.eval.split
    corpus = plan.ingested.split(split)
    if not any(
        row["summary"] or row["gold_images"] for row in corpus.read("summary", "gold_images")
    ):
        raise StandfirstError(
            f"the corpus has no {split} article with a summary or a gold image to score against: "
            "see the setting eval.split, or use `standfirst summarize`"
        )
    if not checkpoint:
        log.info(
            f"nothing is trained here, so this scores {plan.recipe.model.text} and the teacher"
        )
        refit(plan, None, workspace.work.folder)
    elif kg and checkpoint.sees_images:
        plan.graph_shard = checkpoint.graph_shard
        if (graph := plan.graph()) and graph.value("source") != kg_identity(kg):
            raise StandfirstError(
                f"{checkpoint.folder} was trained with another graph than {kg}, so its entities "
                "mean other things: train again, or pass --kg corpus to use the checkpoint's own"
            )
    plan.corpus = corpus
    return summary_shards(plan, checkpoint)


def _cards(
    shards: Shards,
    settings: PickSettings,
    outputs: list[GeneratedSummary],
    picker: LinearPicker,
    rows: list[dict[str, Any]],
) -> Callable[[int, bool], str]:
    def card(index: int, in_full: bool) -> str:
        (sample,), row = shards.samples(shards.corpus.take([index])), rows[index]
        pick = picker(sample, outputs[index].scores)
        summary = summary_of(shards, sample, row["summary"], pick, settings, {})
        scores, remarks = row["scores"], []
        if row["reference"]:
            remarks.append(f"R-1 {100 * scores['rouge1']:.1f} against: {row['reference']}")
        if row["gold_images"]:
            chosen = "this image" if scores["ip"] else ", ".join(row["gold_images"])
            remarks.append(f"The editor chose {chosen}.")
        return summary_card(summary, in_full, remarks)

    return card
