"""Scoring predictions, and the baselines that every report shows beside them."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Any

from standfirst.data.recipe import Recipe
from standfirst.data.samples import LabelledSample, Sample
from standfirst.data.text import split_sentences
from standfirst.model.interfaces import GeneratedSummary
from standfirst.model.metrics.rouge import ROUGES, rouge
from standfirst.model.metrics.statistics import Scores, column, image_precision, interval, mean
from standfirst.model.picker.weights import LinearPicker, best_image, signals_of

METRICS = {
    "rouge1": "R-1",
    "rouge2": "R-2",
    "rougeLsum": "R-Lsum",
    "ip": "IP",
    "ip_first3": "IP, first 3",
    "ip_scorer": "IP, scorers alone",
}


def scored_predictions(
    results: Iterable[tuple[LabelledSample, GeneratedSummary]], picker: LinearPicker, recipe: Recipe
) -> list[dict[str, Any]]:
    """`ip_scorer` is for EGMS's scorers alone, as in the paper, whatever the recipe picks by."""
    rows, has_scorer = list[dict[str, Any]](), False
    for labelled, generated in results:
        sample, labels = labelled.sample, labelled.labels
        article, signals = sample.article, signals_of(sample, generated.scores)
        pick = picker(sample, generated.scores)
        picks = [article.images[sample.images[index]] for index in pick.order[:1]]
        scores = image_precision(picks, labelled.gold_images)
        by_scorer = _name(sample, best_image(sample, signals.get("scorer")))
        has_scorer |= bool(by_scorer)
        if scores:
            scores["ip_scorer"] = image_precision(by_scorer, labelled.gold_images)["ip"]
        rows.append(
            {
                "id": article.id,
                "key": article.text_key,
                "summary": generated.summary,
                "image": picks[0] if picks else None,
                "decided_by": pick.decided_by,
                "reference": labels.summary,
                "gold_images": labels.gold_images,
                "scores": scores,
            }
        )
    referenced = [row for row in rows if row["reference"]]
    pairs = [(row["reference"], "\n".join(split_sentences(row["summary"]))) for row in referenced]
    for row, scores in zip(referenced, rouge(pairs, recipe.eval.rouge), strict=True):
        row["scores"] |= scores
    for row in [] if has_scorer else rows:
        row["scores"].pop("ip_scorer", None)
    return rows


def averaged(runs: list[list[dict[str, Any]]]) -> list[dict[str, Any]]:
    """The first run's predictions, each with its article's mean scores over all the runs."""
    rows = []
    for article in zip(*runs, strict=True):
        scores = [row["scores"] for row in article]
        shared = [name for name in scores[0] if all(name in own for own in scores)]
        rows.append(article[0] | {"scores": {n: fmean(own[n] for own in scores) for n in shared}})
    return rows


def baselines(samples: Iterable[LabelledSample], scorer: str) -> dict[str, dict[str, float | None]]:
    leads, picked = [], defaultdict(list)
    for labelled in samples:
        sample, labels = labelled.sample, labelled.labels
        article = sample.article
        if labels.summary:
            lead = "\n".join(" ".join(text.split()) for text in article.sentence_texts()[:3])
            leads.append((labels.summary, lead))
        for name, picks in {
            "first_image": article.images[:1],
            "random_image": article.images,  # The share that is gold is a draw's exact expectation.
            "teacher_title": _name(sample, best_image(sample, signals_of(sample, []).get("title"))),
        }.items():
            picked[name].append(image_precision(picks, labelled.gold_images))
    return {"lead3": means(rouge(leads, scorer), ROUGES)} | {
        name: means(rows, ("ip", "ip_first3")) for name, rows in picked.items()
    }


def means(rows: list[Scores], names: Iterable[str] = METRICS) -> dict[str, float | None]:
    return {name: mean(column(rows, name)) for name in names}


def intervals(rows: list[Scores]) -> dict[str, list[float] | None]:
    return {name: interval(column(rows, name)) for name in METRICS}


def _name(sample: Sample, image: int | None) -> list[str]:
    return [] if image is None else [sample.article.images[image]]
