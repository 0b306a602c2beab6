"""Which picker a command uses, and fitting one to the gold images outside the test split."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from standfirst.data.progress import counted
from standfirst.data.store.keys import digest
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.picker.fitting import EditorsChoice, fit
from standfirst.model.picker.weights import PICKER, LinearPicker
from standfirst.pipeline.plan import Plan
from standfirst.summarize import summary_shards

log = logging.getLogger(__name__)
FEWEST = 10  # articles to fit to
_ENOUGH, _MOST = 50, 500


def stored_picker(plan: Plan, folder: Path | None) -> LinearPicker:
    """The one that was fitted for this checkpoint or work folder, or else the fixed weights."""
    settings = plan.recipe.pick
    picker = LinearPicker.load(folder) if folder and settings.may_fit() else None
    if picker and "teacher" in plan.stores and picker.teacher != _teacher(plan):
        log.warning("the picker was fitted with another teacher, so the fixed weights are used")
        picker = None
    return picker or LinearPicker.fixed(settings)


def refit(plan: Plan, checkpoint: Checkpoint | None, folder: Path) -> None:
    """Store a picker in the folder if the corpus has enough gold images, and none otherwise."""
    if plan.recipe.pick.may_fit():
        plan = replace(plan, stores=dict(plan.stores), surveys=dict(plan.surveys))
        store_fitted(plan, labelled_articles(plan, checkpoint), folder)


def store_fitted(plan: Plan, labelled: Sequence[EditorsChoice], folder: Path) -> None:
    if len(labelled) < FEWEST:
        (folder / PICKER).unlink(missing_ok=True)
        return
    fit(labelled, LinearPicker.fixed(plan.recipe.pick), _teacher(plan)).save(folder)
    log.info(f"the picker is fitted to the gold images of {len(labelled):,} articles")


def labelled_articles(plan: Plan, checkpoint: Checkpoint | None) -> list[EditorsChoice]:
    """The plan narrows to them. EGMS's scores flatter the articles that it was trained on, so
    those are used only if validation has too few."""
    corpus = plan.ingested
    rows = [
        (row["split"] == "train", digest(row["id"]), index)
        for index, row in enumerate(corpus.read("id", "split", "gold_images", "images"))
        if row["split"] != "test" and row["gold_images"] and len(row["images"]) > 1
    ]
    scored = bool(checkpoint and checkpoint.sees_images and checkpoint.info.recipe.train.alpha)
    if scored and len(held := [row for row in rows if not row[0]]) >= _ENOUGH:
        rows = held
    if len(rows) < FEWEST:
        return []
    plan.corpus = corpus.take([index for *_, index in sorted(rows)[:_MOST]])
    shards = summary_shards(plan, checkpoint)
    choices = list(filter(None, map(EditorsChoice.of, shards.labelled_samples(shards.corpus))))
    if not scored:
        return choices
    from standfirst.model.egms.summarizer import EGMSSummarizer

    scores = EGMSSummarizer(plan.recipe, checkpoint).image_scores([c.sample for c in choices])
    scores = counted(scores, "score images", len(choices), "articles")
    return [replace(choice, scorer=scorer) for choice, scorer in zip(choices, scores, strict=True)]


def _teacher(plan: Plan) -> str:
    return str(plan.stores["teacher"].settings["teacher.model"])
