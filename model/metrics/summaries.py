"""Scoring predictions, and the baselines that every report shows beside them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from standfirst.data.recipe import Recipe
from standfirst.data.samples import LabelledSample, Sample
from standfirst.data.settings.decoding import WordRange
from standfirst.data.text import detokenize, is_tokenized, split_sentences
from standfirst.model.interfaces import GeneratedSummary, Picker
from standfirst.model.metrics.rouge import ROUGES, rouge
from standfirst.model.metrics.statistics import Scores, column, image_precision, interval, mean
from standfirst.model.picker.signals import best_image, signals_of

METRICS = {
    "rouge1": "R-1",
    "rouge2": "R-2",
    "rougeLsum": "R-Lsum",
    "ip": "IP",
    "ip_first3": "IP, first 3",
    "ip_scorer": "IP, scorers alone",
}


def scored_predictions(
    results: Iterable[tuple[LabelledSample, GeneratedSummary]], picker: Picker, recipe: Recipe
) -> list[dict[str, Any]]:
    """Score each article. `ip_scorer` is for EGMS's scorers alone, as in the paper."""
    rows = []
    for labelled, generated in results:
        sample = labelled.sample
        pick = picker(sample, generated.scores)
        image = _name(sample, sample.images[pick.order[0]] if pick.order else None)
        by_scorer = _name(sample, best_image(sample, np.array(generated.scores)))
        prediction = {
            "summary": generated.summary,
            "image": image[0] if image else None,
            "decided_by": pick.decided_by,
            "scorer_image": by_scorer[0] if by_scorer else None,
        }
        rows.append(answers(labelled) | prediction)
    return with_scores(rows, recipe.eval.rouge)


def answers(labelled: LabelledSample) -> dict[str, Any]:
    """Return the part of a row of predictions that comes from the corpus."""
    article = labelled.sample.article
    return {
        "id": article.id,
        "key": article.text_key,
        "reference": labelled.labels.summary,
        "gold_images": labelled.gold_images,
    }


def with_scores(rows: Sequence[dict[str, Any]], scorer: str) -> list[dict[str, Any]]:
    """Score each row's `summary` and `image` against its `reference` and `gold_images`."""
    has_scorer = any(row.get("scorer_image") for row in rows)
    scored: list[dict[str, Any]] = []
    for row in rows:
        scores = image_precision([row["image"]], row["gold_images"])
        if scores and has_scorer:
            scores["ip_scorer"] = image_precision([row["scorer_image"]], row["gold_images"])["ip"]
        scored.append(row | {"scores": scores})
    referenced = [row for row in scored if row["reference"]]
    pairs = [(row["reference"], _as_lines(row["summary"])) for row in referenced]
    for row, scores in zip(referenced, rouge(pairs, scorer), strict=True):
        row["scores"] |= scores
    return scored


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


def _as_lines(summary: str) -> str:
    """Put a sentence on each line, and undo any tokenisation, as `ingest` does to a reference."""
    return "\n".join(split_sentences(detokenize(summary) if is_tokenized(summary) else summary))
