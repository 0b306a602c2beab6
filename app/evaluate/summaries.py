"""Scoring summaries and picks on one split, beside the baselines."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from standfirst.data.errors import StandfirstError
from standfirst.data.graphs.graph import EmbeddedGraph
from standfirst.data.recipe import Recipe
from standfirst.data.samples import Shards, fair_gold_images
from standfirst.data.store.shards import read_shard
from standfirst.evaluate.saving import Scoreboard, save_evaluation
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.interfaces import Picker
from standfirst.model.metrics.rouge import SCORER_NAMES, rouge
from standfirst.model.metrics.summaries import (
    METRICS,
    averaged,
    baselines,
    intervals,
    means,
    scored_predictions,
)
from standfirst.pick import refit, stored_picker
from standfirst.pipeline.stages.graph import kg_identity
from standfirst.pipeline.upstream import Upstream
from standfirst.report.cards import summary_card
from standfirst.results import summary_of
from standfirst.summarize import Summaries, picks, result_stages
from standfirst.workspace import Workspace

log = logging.getLogger(__name__)


def evaluate_summaries(
    workspace: Workspace, checkpoints: Sequence[Checkpoint], page: Path | None = None
) -> dict[str, Any]:
    """Score the checkpoints of one run, and take their mean; with none, the pretrained models."""
    models: list[Checkpoint | None] = [*checkpoints] or [None]
    results = [_summarize_split(workspace, model) for model in models]
    upstream = results[0]
    recipe, shards = upstream.plan.recipe, upstream.shards()
    runs, pickers = [], []
    for model, result in zip(models, results, strict=True):
        # A picker was fitted to the gold images of the other splits, so it is not scored on those.
        folder = (model or workspace.work).folder if recipe.eval.split == "test" else None
        pickers.append(stored_picker(result, folder))
        generated = filter(None, Summaries.stored(result, shards.corpus))
        pairs = zip(shards.labelled_samples(shards.corpus), generated, strict=True)
        runs.append(scored_predictions(pairs, pickers[-1], recipe))
    rows = averaged(runs)
    report = summary_report(rows, shards, recipe) | {
        "picker": {"weights": pickers[0].weights, "fitted_to": pickers[0].articles},
        "checkpoints": [str(checkpoint.folder) for checkpoint in checkpoints],
    }
    cards = _cards(upstream, pickers[0], runs[0])
    merits = [row["scores"].get("rouge1", 1) + row["scores"].get("ip", 1) for row in rows]
    folder = workspace.work.folder
    return save_evaluation(folder, rows, report, scoreboard(report), merits, cards, page)


def summary_report(rows: list[dict[str, Any]], shards: Shards, recipe: Recipe) -> dict[str, Any]:
    """Sum up the scored rows of the shards' corpus, beside the baselines."""
    scores, corpus = [row["scores"] for row in rows], shards.corpus
    labelled = corpus.labelled()
    left_out = sum(bool(one[1].gold_images) and not fair_gold_images(*one) for one in labelled)
    if left_out:
        log.warning(
            f"{left_out:,} articles are left out of image precision, since their gold image is not "
            "among their own images"
        )
    trivial = baselines(
        shards.labelled_samples(corpus), recipe.eval.rouge, recipe.decode.word_range()
    )
    return {
        **means(scores),
        "intervals": intervals(scores),
        "baselines": trivial,
        "split": recipe.eval.split,
        "articles": len(rows),
        "with_gold_images": sum("ip" in row for row in scores),
        "gold_left_out": left_out,
        "rouge_scorer": SCORER_NAMES[recipe.eval.rouge],
    }


def scoreboard(report: dict[str, Any]) -> Scoreboard:
    method = "{articles:,} {split} articles, {with_gold_images:,} with gold images; {rouge_scorer}"
    if (count := len(report["checkpoints"])) > 1:
        method += f"; the mean of {count} checkpoints"
    method += "; 95% intervals"
    if report["gold_left_out"]:
        method += "; {gold_left_out:,} left out of IP, whose gold image is not among their own"
    return Scoreboard.of(report, METRICS, method.format(**report))


def _summarize_split(workspace: Workspace, checkpoint: Checkpoint | None) -> Upstream:
    """Run the stages on the split that is scored, and on no more."""
    pipeline = workspace.model_pipeline(checkpoint)
    recipe = pipeline.plan.recipe
    rouge([("word", "word")], recipe.eval.rouge)  # A missing scorer fails now, not hours from now.
    _require_same_graph(checkpoint, workspace.work.kg)
    workspace.run(pipeline, "ingest")
    corpus = pipeline.upstream.corpus.split(recipe.eval.split)
    if not any(labels.summary or labels.gold_images for labels in corpus.labels()):
        raise StandfirstError(
            f"the corpus has no {recipe.eval.split} article with a summary or a gold image to "
            "score against: see the setting eval.split, or use `standfirst summarize`"
        )
    if not checkpoint:
        log.info(f"nothing is trained here, so this scores {recipe.model.text} and the teacher")
        with workspace.remembering(pipeline):
            refit(pipeline, workspace.work.folder)
    pipeline = pipeline.narrowed(corpus)
    workspace.run(pipeline, *result_stages(pipeline), Summaries.name)
    return pipeline.upstream


def _require_same_graph(checkpoint: Checkpoint | None, kg: str | None) -> None:
    if not (kg and checkpoint and checkpoint.sees_images and checkpoint.graph_shard):
        return
    if EmbeddedGraph(read_shard(checkpoint.graph_shard)).value("source") != kg_identity(kg):
        raise StandfirstError(
            f"{checkpoint.folder} was trained with another graph than {kg}, so its entities "
            "mean other things: train again, or pass --kg corpus to use the checkpoint's own"
        )


def _cards(
    upstream: Upstream, picker: Picker, rows: list[dict[str, Any]]
) -> Callable[[int, bool], str]:
    shards = upstream.shards()

    def card(index: int, in_full: bool) -> str:
        ((sample, generated, pick),) = picks(upstream, shards.corpus.take([index]), picker)
        captions = [sample.article.captions[sample.images[place]] for place in pick.order]
        caption = next(iter(captions), None)
        summary = summary_of(shards, sample, generated, pick, upstream.plan.recipe.pick, caption)
        row, remarks = rows[index], []
        if row["reference"]:
            remarks.append(f"R-1 {100 * row['scores']['rouge1']:.1f} against: {row['reference']}")
        if "ip" in row["scores"]:
            chosen = "this image" if row["scores"]["ip"] else ", ".join(row["gold_images"])
            remarks.append(f"The editor chose {chosen}.")
        return summary_card(summary, in_full, remarks)

    return card
