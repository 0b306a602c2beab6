"""Scoring predictions, and the baselines that every report shows beside them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from standfirst.data.recipe import Recipe
from standfirst.data.samples import LabelledSample, Sample
from standfirst.data.settings.decoding import WordRange
from standfirst.data.text import split_sentences
from standfirst.model.interfaces import GeneratedSummary
from standfirst.model.metrics.rouge import ROUGES, rouge
from standfirst.model.metrics.statistics import Scores, column, image_precision, interval, mean
from standfirst.model.picker.signals import best_image, signals_of
from standfirst.model.picker.weights import LinearPicker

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
    """Score each article. `ip_scorer` is for EGMS's scorers alone, as in the paper."""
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
    if not has_scorer:
        for row in rows:
            row["scores"].pop("ip_scorer", None)
    return rows


def averaged(runs: list[list[dict[str, Any]]]) -> list[dict[str, Any]]:
    """Return the first run's predictions, each with its article's mean scores over all the runs."""
    rows = []
    for article in zip(*runs, strict=True):
        scores = [row["scores"] for row in article]
        shared = [name for name in scores[0] if all(name in run for run in scores)]
        mean_scores = {name: fmean(run[name] for run in scores) for name in shared}
        rows.append(article[0] | {"scores": mean_scores})
    return rows


def opening(sentences: Sequence[str], most_words: int) -> str:
    """Return the first sentences that fit, a line each; or the start of a first that does not."""
    lines = first_words(sentences, most_words).splitlines()
    is_cut = bool(lines) and lines[-1].split() != sentences[len(lines) - 1].split()
    return "\n".join(lines[:-1] if is_cut and len(lines) > 1 else lines)


def first_words(sentences: Sequence[str], count: int) -> str:
    """Return exactly so many words, if there are as many, with a sentence a line."""
    lines = []
    for sentence in sentences:
        if count <= 0:
            break
        words = sentence.split()
        lines.append(" ".join(words[:count]))
        count -= len(words)
    return "\n".join(lines)


def baselines(
    samples: Iterable[LabelledSample], scorer: str, words: WordRange | None = None
) -> dict[str, dict[str, float | None]]:
    """Score what needs no model. With `words`, that includes the opening at that length."""
    leads: dict[str, list[tuple[str, str]]] = {"lead3": []}
    picked = defaultdict(list)
    for labelled in samples:
        sample, labels = labelled.sample, labelled.labels
        article = sample.article
        if labels.summary:
            for name, lead in _leads(article.sentence_texts(), words).items():
                leads.setdefault(name, []).append((labels.summary, lead))
        for name, picks in {
            "first_image": article.images[:1],
            "random_image": article.images,  # The share that is gold is a draw's exact expectation.
            "teacher_title": _name(sample, best_image(sample, signals_of(sample, []).get("title"))),
        }.items():
            picked[name].append(image_precision(picks, labelled.gold_images))
    summaries = {name: means(rouge(pairs, scorer), ROUGES) for name, pairs in leads.items()}
    return summaries | {name: means(rows, ("ip", "ip_first3")) for name, rows in picked.items()}


def _leads(sentences: Sequence[str], words: WordRange | None) -> dict[str, str]:
    leads = {"lead3": "\n".join(" ".join(sentence.split()) for sentence in sentences[:3])}
    if words:
        leads["opening_sentences"] = opening(sentences, words.most)
        leads["opening_words"] = first_words(sentences, words.most)
    return leads


def means(rows: list[Scores], names: Iterable[str] = METRICS) -> dict[str, float | None]:
    return {name: mean(column(rows, name)) for name in names}


def intervals(rows: list[Scores]) -> dict[str, list[float] | None]:
    return {name: interval(column(rows, name)) for name in METRICS}


def _name(sample: Sample, image: int | None) -> list[str]:
    return [] if image is None else [sample.article.images[image]]
