"""What `eval` and `summarize` share, so that they cannot give different predictions."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from standfirst.data.corpus import Corpus
from standfirst.data.detections import SOURCES
from standfirst.data.progress import progress
from standfirst.data.recipe import Recipe
from standfirst.data.samples import Sample, Shards
from standfirst.data.store.work_folder import WorkFolder
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.interfaces import GeneratedSummary
from standfirst.pipeline.plan import Plan
from standfirst.pipeline.stage import batched
from standfirst.runtime.memory import release_freed_memory

if TYPE_CHECKING:
    from standfirst.model.egms.summarizer import EGMSSummarizer

_WINDOW = 256  # articles that are sorted by length together


def recipe_for(checkpoint: Checkpoint | None, recipe: Recipe) -> Recipe:
    """A trained model has positions for so many images, and no more."""
    if checkpoint and checkpoint.sees_images:
        return recipe.changed(f"vision.max_images={checkpoint.info.recipe.vision.max_images}")
    return recipe


def work_recipe(work: WorkFolder, checkpoint: Checkpoint | None) -> Recipe:
    """The work folder's, or the checkpoint's where the folder has never named one."""
    return recipe_for(checkpoint, work.recipe(checkpoint.info.recipe if checkpoint else None))


def run_summary_stages(plan: Plan) -> None:
    """What a summarizer reads. The entities are linked if the plan has a graph."""
    sources = [name for name in SOURCES if plan.recipe.model.join and plan.implies(name)]
    linked = ["link", *["image_link"] * bool(sources)] if plan.graph_shard else []
    plan.run("teacher", *sources, *linked)


def summary_shards(plan: Plan, checkpoint: Checkpoint | None) -> Shards:
    """Link with the checkpoint's own graph, and refuse another encoder before it costs time."""
    if checkpoint:
        plan.graph_shard = checkpoint.graph_shard or plan.graph_shard
        if job := plan.job("vision"):
            checkpoint.check_encoder(job.store.settings)
    run_summary_stages(plan)
    return plan.shards()


def generate(
    generator: "EGMSSummarizer", shards: Shards, corpus: Corpus
) -> Iterator[list[tuple[Sample, GeneratedSummary]]]:
    """The corpus's results in order, a window at a time."""
    with progress("summarize", len(corpus), "articles", delay=0) as bar:
        for samples in batched(shards.samples(corpus), _WINDOW):
            results: dict[int, GeneratedSummary] = {}
            for batch in generator(samples):
                results |= batch
                bar.update(len(batch))
            release_freed_memory()
            yield [(sample, results[index]) for index, sample in enumerate(samples)]
