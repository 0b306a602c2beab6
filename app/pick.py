"""Which picker a command uses, and fitting one to the editors' own lead images."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from standfirst.data.corpus import Corpus
from standfirst.data.progress import counted
from standfirst.data.records import Labels
from standfirst.data.samples import fair_gold_images
from standfirst.data.store.cache import is_writable
from standfirst.model.egms.training_data import read_gold_texts
from standfirst.model.interfaces import Picker
from standfirst.model.picker.fitting import EditorsChoice, Fitter, HeldOutPicker, hits
from standfirst.model.picker.weights import PICKER, LinearPicker
from standfirst.pipeline.planner import Pipeline
from standfirst.pipeline.upstream import Upstream
from standfirst.plans import ModelPlan
from standfirst.publish.history import History
from standfirst.summarize import Summaries, result_stages

log = logging.getLogger(__name__)

FEWEST = 10  # articles to fit to
_ENOUGH, _MOST = 50, 500


def unfitted_picker(upstream: Upstream) -> LinearPicker:
    return LinearPicker.unfitted(upstream.plan.recipe.pick, _teacher(upstream))


def stored_picker(upstream: Upstream, folder: Path | None) -> LinearPicker:
    """Load the picker that was fitted for a checkpoint or work folder, or else the unfitted one."""
    picker = LinearPicker.load(folder) if folder and upstream.plan.recipe.pick.may_fit() else None
    if picker and "teacher" in upstream.stores and picker.teacher != _teacher(upstream):
        log.warning("the picker was fitted with another teacher, so it is not used")
        picker = None
    return picker or unfitted_picker(upstream)


def archive_picker(upstream: Upstream, folder: Path | None, report: bool = True) -> Picker:
    """Choose the picker for these very articles, so that no label decides its own article's pick.

    A stored one is used for all that it was not fitted to. Otherwise one is fitted to the lead
    images that the articles have.
    """
    stored, prior = stored_picker(upstream, folder), unfitted_picker(upstream)
    if not upstream.plan.recipe.pick.may_fit():
        return stored
    labelled = _with_gold_images(upstream.part, lambda _: True)[:_MOST]
    choices = _choices(upstream, upstream.part.take(labelled))
    if stored.articles or len(choices) < FEWEST:
        picker = _without_own_labels(stored, prior, choices)
    else:
        fitter = Fitter(choices, prior)
        picker = HeldOutPicker(fitter.fit(), fitter.held_out())
        if report:
            _report_precision(picker, choices)
    return replace(picker, unscored=_taught_to_scorer(upstream))


def _without_own_labels(
    stored: LinearPicker, prior: LinearPicker, choices: Sequence[EditorsChoice]
) -> HeldOutPicker:
    """Give each article that `stored` was fitted to a fit without it, or else the prior."""
    held_out = {}
    texts = {choice.sample.article.text_key for choice in choices}
    if len(choices) >= FEWEST and texts.intersection(stored.texts):
        held_out = Fitter(choices, prior).held_out()
    return HeldOutPicker(stored, {text: held_out.get(text, prior) for text in stored.texts})


def _taught_to_scorer(upstream: Upstream) -> frozenset[str]:
    """Return the keys of the texts whose gold images EGMS's scorer was trained on."""
    plan = upstream.plan
    if isinstance(plan, ModelPlan) and plan.summarizer:
        return read_gold_texts(plan.summarizer.folder)
    return frozenset()


def _report_precision(picker: Picker, choices: Sequence[EditorsChoice]) -> None:
    first = sum(choice.gold[0] for choice in choices) / len(choices)
    log.info(
        f"the picker is fitted to the lead images of {len(choices):,} articles: cross-validated, "
        f"it picks the editor's image for {hits(picker, choices).mean():.0f}%, and the first image "
        f"is the editor's for {first:.0%}"
    )


def refit(pipeline: Pipeline, folder: Path) -> None:
    """Store a picker in the folder if the corpus has enough gold images, and none otherwise."""
    if pipeline.plan.recipe.pick.may_fit() and is_writable(folder):
        store_fitted(*editors_choices(pipeline), folder)


def store_fitted(upstream: Upstream, choices: Sequence[EditorsChoice], folder: Path) -> None:
    if len(choices) < FEWEST:
        (folder / PICKER).unlink(missing_ok=True)
        return
    Fitter(choices, unfitted_picker(upstream)).fit().save(folder)
    log.info(f"the picker is fitted to the gold images of {len(choices):,} articles")


def editors_choices(pipeline: Pipeline) -> tuple[Upstream, list[EditorsChoice]]:
    """Compute the features of the articles to fit to, outside the test split.

    EGMS's scores flatter the articles that it was trained on, so those are used only if validation
    has too few, and without their scores if it was trained on their gold images.
    """
    plan, corpus = pipeline.plan, pipeline.upstream.corpus
    assert isinstance(plan, ModelPlan)
    validation = _with_gold_images(corpus, lambda labels: labels.split == "validation")
    scored = "vision" in Summaries.needs(plan) and _learned_to_score(plan)
    labelled = validation
    if not scored or len(validation) < _ENOUGH:
        labelled = validation + _with_gold_images(corpus, lambda labels: labels.split == "train")
    if len(labelled) < FEWEST:
        return pipeline.upstream, []
    pipeline = pipeline.narrowed(corpus.take(labelled[:_MOST]))
    pipeline.run(*result_stages(pipeline))
    upstream = pipeline.upstream
    choices = _choices(upstream, upstream.corpus)
    return upstream, _with_scores(choices, upstream, plan) if scored else choices


def _with_gold_images(corpus: Corpus, is_wanted: Callable[[Labels], bool]) -> list[int]:
    """List the articles whose editor had a choice, in an order that their files do not set."""
    history, found = History(), []
    hashes = (row["source_hash"] for row in corpus.read("source_hash"))
    for index, (article, labels) in enumerate(corpus.labelled()):
        is_our_pick = history.has_our_lead_image(next(hashes))
        had_choice = fair_gold_images(article, labels) and len(article.images) > 1
        if is_wanted(labels) and had_choice and not is_our_pick:
            found.append((article.text_key, index))
    return [index for _, index in sorted(found)]


def _choices(upstream: Upstream, corpus: Corpus) -> list[EditorsChoice]:
    return list(filter(None, map(EditorsChoice.of, upstream.shards().labelled_samples(corpus))))


def _learned_to_score(plan: ModelPlan) -> bool:
    return bool(plan.summarizer and plan.summarizer.info.recipe.train.alpha)


def _with_scores(
    choices: list[EditorsChoice], upstream: Upstream, plan: ModelPlan
) -> list[EditorsChoice]:
    from standfirst.model.egms.summarizer import EGMSSummarizer

    taught = _taught_to_scorer(upstream)
    articles = [choice.sample.article for choice in choices]
    keys = [article.key for article in articles if article.text_key not in taught]
    if len(keys) < min(_ENOUGH, len(choices)):  # A few scores would set their weight by chance.
        return choices
    seen = {sample.article.key: sample for sample in Summaries.samples(upstream, upstream.corpus)}
    scores = EGMSSummarizer(plan.recipe, plan.summarizer).image_scores([seen[key] for key in keys])
    by_key = dict(zip(keys, counted(scores, "score images", len(keys), "articles"), strict=True))
    return [replace(choice, scorer=by_key.get(choice.sample.article.key, [])) for choice in choices]


def _teacher(upstream: Upstream) -> str:
    store = upstream.stores.get("teacher")
    return str(store.settings["teacher.model"]) if store else ""
