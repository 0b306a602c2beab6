"""`standfirst eval`: scores on the test split beside the baselines, and the saved predictions."""

import json
import logging
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from standfirst.data.durable import locked, write_json, write_text
from standfirst.data.errors import StandfirstError
from standfirst.data.keys import digest
from standfirst.data.recipe import Recipe
from standfirst.data.shards import Corpus, Sample, Shards
from standfirst.data.store import Store
from standfirst.data.weights import model_folder, model_identity
from standfirst.display import print_json, print_text, table, with_interval
from standfirst.inference import adopt, generate, recipe_for
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.evaluation import (
    METRICS,
    Generated,
    baselines,
    intervals,
    means,
    scored_predictions,
)
from standfirst.model.rouge import SCORER_NAMES, rouge
from standfirst.model.training.run_folder import RunFolder
from standfirst.pipeline.graph import kg_identity
from standfirst.pipeline.plan import Plan
from standfirst.project import Project

log = logging.getLogger(__name__)
HEADINGS = dict(
    zip(METRICS, ["R-1", "R-2", "R-Lsum", "IP", "IP, first 3", "IP, scorers alone"], strict=True)
)
_PREDICTION = pa.schema(
    {"key": pa.string(), "summary": pa.string(), "scores": pa.list_(pa.float32())}
)


def main(args: Namespace) -> None:
    project = Project.from_arguments(args)
    work = project.work
    if args.checkpoint:
        folders = [Path(args.checkpoint)]
    elif work.run:
        folders = [folder for folder, _ in RunFolder(work.folder / work.run).best()]
        if not folders:
            raise StandfirstError(
                f"{work.folder / work.run} is gone: train again, or give --checkpoint"
            )
    else:
        folders = []
    report = evaluate(project, list(map(Checkpoint.open, folders)))
    print_json(report) if args.json else print_text(describe(report))


def evaluate(project: Project, checkpoints: list[Checkpoint]) -> dict[str, Any]:
    """The mean score of the checkpoints, all of one run; with none, the pretrained models'."""
    best = checkpoints[0] if checkpoints else None
    recipe = recipe_for(best, project.work.recipe(best.card.recipe if best else None))
    rouge([("a check", "that the scorer works, before the long part")], recipe.eval.rouge)
    plan = _prepared_plan(project, recipe, best)
    shards = plan.shards()
    corpus = shards.corpus.split(recipe.eval.split)
    if not best:
        log.info(f"nothing is trained here, so this scores {recipe.model.text} and the teacher")
    models: list[Checkpoint | None] = [*checkpoints] or [None]
    runs = [
        scored_predictions(
            _predict(_prediction_store(project, plan, model), shards, corpus, recipe, model), recipe
        )
        for model in models
    ]
    scores = [
        {
            name: float(np.mean([row["scores"][name] for row in rows]))
            for name in rows[0]["scores"]
            if all(name in row["scores"] for row in rows)
        }
        for rows in zip(*runs, strict=True)
    ]
    folder = project.work.folder / "evaluations" / digest(runs, recipe.eval.rouge)[:12]
    lines = (
        json.dumps(row | {"scores": own}) + "\n" for row, own in zip(runs[0], scores, strict=True)
    )
    write_text(folder / "predictions.jsonl", "".join(lines))
    report = {
        **means(scores),
        "intervals": intervals(scores),
        "baselines": baselines(shards.samples(corpus), recipe.eval.rouge),
        "split": recipe.eval.split,
        "articles": len(corpus),
        "with_gold_images": sum("ip" in row for row in scores),
        "rouge_scorer": SCORER_NAMES[recipe.eval.rouge],
        "checkpoints": [str(checkpoint.folder) for checkpoint in checkpoints],
        "predictions": str(folder / "predictions.jsonl"),
    }
    write_json(folder / "scores.json", report)
    return report


def describe(report: dict[str, Any]) -> str:
    shown = [name for name in METRICS if report[name] is not None]
    ours = [
        "standfirst",
        *(with_interval(report[name], report["intervals"][name]) for name in shown),
    ]
    others = [
        [name.replace("_", " "), *map(scores.get, shown)]
        for name, scores in report["baselines"].items()
        if any(score is not None for score in scores.values())
    ]
    method = "{articles:,} {split} articles, {with_gold_images:,} with gold images; {rouge_scorer}"
    if (count := len(report["checkpoints"])) > 1:
        method += f"; the mean of {count} checkpoints"
    return (
        f"{table(['', *(HEADINGS[name] for name in shown)], [ours, *others])}\n"
        f"{method.format(**report)}; 95% intervals\npredictions: {report['predictions']}"
    )


def _prepared_plan(project: Project, recipe: Recipe, checkpoint: Checkpoint | None) -> Plan:
    """A plan whose stages have run on the split that is scored, and on no more."""
    plan, kg, split = project.plan(recipe), project.work.kg, recipe.eval.split
    project.run(plan, "ingest")
    plan.corpus = plan.shards().corpus.split(split)
    if not any(
        row["summary"] or row["gold_images"] for row in plan.corpus.read("summary", "gold_images")
    ):
        raise StandfirstError(
            f"the corpus has no {split} article with a summary or a gold image to score against: "
            "see the setting eval.split, or use `standfirst summarize`"
        )
    guided = bool(checkpoint and checkpoint.sees_images)
    if checkpoint and guided:
        adopt(plan, checkpoint)
        if kg and (graph := plan.graph()) and graph.value("source") != kg_identity(kg):
            raise StandfirstError(
                f"{checkpoint.folder} was trained with another graph than {kg}, so its entities "
                "mean other things: train again, or pass --kg corpus to use the checkpoint's own"
            )
    plan.run("features", *["link"] * guided)
    return plan


def _prediction_store(project: Project, plan: Plan, checkpoint: Checkpoint | None) -> Store:
    """Predictions are rows like any stage's, so a long evaluation resumes and none is repeated."""
    recipe = plan.recipe
    model = (
        checkpoint.card.id
        if checkpoint
        else model_identity(model_folder(recipe.model.text, "model.text"))
    )
    settings = {
        "version": 1,
        "model": model,
        "input": recipe.model.model_dump(exclude={"text"}),
        "decode": recipe.decode.model_dump(exclude={"batch_size"}),
        "stages": {
            name: plan.stores[name].settings for name in ("vision", "link") if name in plan.stores
        },
    }
    return Store(project.work.folder, "predictions", settings)


def _predict(
    store: Store, shards: Shards, corpus: Corpus, recipe: Recipe, checkpoint: Checkpoint | None
) -> Iterator[tuple[Sample, Generated]]:
    with locked(store.folder / ".run", "waiting for another evaluation"):
        rows = store.rows()
        todo = {_key(sample): at for at, sample in enumerate(shards.samples(corpus))}
        if missing := [at for key, at in todo.items() if key not in rows]:
            from standfirst.model.generator import Generator

            for window in generate(Generator(recipe, checkpoint), shards, corpus.take(missing)):
                made = [{"key": _key(sample), **vars(generated)} for sample, generated in window]
                store.commit(pa.RecordBatch.from_pylist(made, _PREDICTION))
    rows = store.rows()
    for sample in shards.samples(corpus):
        (row,) = rows.slice(rows.position(_key(sample))).to_pylist()
        yield sample, Generated(row["summary"], row["scores"])


def _key(sample: Sample) -> str:
    return digest(sample.article.text_key, [sample.article.image_keys[at] for at in sample.images])
