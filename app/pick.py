"""Which picker a command uses, and fitting one to the gold images outside the test split."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from standfirst.data.progress import counted
from standfirst.data.samples import fair_gold_images
from standfirst.data.store.cache import is_writable
from standfirst.data.store.keys import digest
from standfirst.model.picker.fitting import EditorsChoice, fit
from standfirst.model.picker.weights import PICKER, LinearPicker
from standfirst.pipeline.planner import Pipeline
from standfirst.pipeline.upstream import Upstream
from standfirst.plans import ModelPlan
from standfirst.summarize import Summaries, feature_stages

log = logging.getLogger(__name__)

FEWEST = 10  # articles to fit to
_ENOUGH, _MOST = 50, 500


def stored_picker(upstream: Upstream, folder: Path | None) -> LinearPicker:
    """Load the picker that was fitted for a checkpoint or work folder, or else the fixed one."""
    settings = upstream.plan.recipe.pick
    picker = LinearPicker.load(folder) if folder and settings.may_fit() else None
    if picker and "teacher" in upstream.stores and picker.teacher != _teacher(upstream):
        log.warning("the picker was fitted with another teacher, so the fixed weights are used")
        picker = None
    return picker or LinearPicker.fixed(settings)


def refit(pipeline: Pipeline, folder: Path) -> None:
    """Store a picker in the folder if the corpus has enough gold images, and none otherwise."""
    if pipeline.plan.recipe.pick.may_fit() and is_writable(folder):
        store_fitted(*editors_choices(pipeline), folder)


def store_fitted(upstream: Upstream, choices: Sequence[EditorsChoice], folder: Path) -> None:
    if len(choices) < FEWEST:
        (folder / PICKER).unlink(missing_ok=True)
        return
    fit(choices, LinearPicker.fixed(upstream.plan.recipe.pick), _teacher(upstream)).save(folder)
    log.info(f"the picker is fitted to the gold images of {len(choices):,} articles")


def editors_choices(pipeline: Pipeline) -> tuple[Upstream, list[EditorsChoice]]:
    """Compute the features of the articles to fit to.

    EGMS's scores flatter the articles that it was trained on, so those are used only if validation
    has too few.
    """
    plan, corpus = pipeline.plan, pipeline.upstream.corpus
    assert isinstance(plan, ModelPlan)
    rows = [
        (labels.split == "train", digest(article.id), index)
        for index, (article, labels) in enumerate(corpus.labelled())
        if labels.split != "test" and fair_gold_images(article, labels) and len(article.images) > 1
    ]
    scored = "vision" in Summaries.needs(plan) and _learned_to_score(plan)
    if scored and len(held_out := [row for row in rows if not row[0]]) >= _ENOUGH:
        rows = held_out
    if len(rows) < FEWEST:
        return pipeline.upstream, []
    pipeline = pipeline.narrowed(corpus.take([index for *_, index in sorted(rows)[:_MOST]]))
    pipeline.run(*feature_stages(pipeline), *pipeline.needs(Summaries.name))
    upstream = pipeline.upstream
    labelled = upstream.shards().labelled_samples(upstream.corpus)
    choices = list(filter(None, map(EditorsChoice.of, labelled)))
    return upstream, _with_scores(choices, plan) if scored else choices


def _learned_to_score(plan: ModelPlan) -> bool:
    return bool(plan.summarizer and plan.summarizer.info.recipe.train.alpha)


def _with_scores(choices: list[EditorsChoice], plan: ModelPlan) -> list[EditorsChoice]:
    from standfirst.model.egms.summarizer import EGMSSummarizer

    samples = [choice.sample for choice in choices]
    scores = EGMSSummarizer(plan.recipe, plan.summarizer).image_scores(samples)
    scores = counted(scores, "score images", len(choices), "articles")
    return [replace(choice, scorer=scorer) for choice, scorer in zip(choices, scores, strict=True)]


def _teacher(upstream: Upstream) -> str:
    return str(upstream.stores["teacher"].settings["teacher.model"])
