"""Summarising or captioning inputs that are not a work folder's corpus.

A work folder keeps each such request, so that `status`, `failed` and `clean` know its rows.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import chdir
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from standfirst.caption import (
    Captions,
    can_caption,
    caption_results,
    require_captioner,
    without_alt_text,
)
from standfirst.data.batches import batched
from standfirst.data.corpora import scan
from standfirst.data.corpora.entry import Entry
from standfirst.data.errors import StandfirstError
from standfirst.data.progress import progress
from standfirst.data.recipe import Recipe
from standfirst.data.store.cache import Cache
from standfirst.data.store.work_folder import WorkFolder
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.interfaces import Picker
from standfirst.pick import archive_picker
from standfirst.pipeline.planner import Inspection, Pipeline
from standfirst.plans import ModelPlan, graph_for
from standfirst.results import Caption, Summary
from standfirst.summarize import (
    MODEL_STAGES,
    Summaries,
    picked_without_alt_text,
    result_stages,
    summary_results,
)

_WINDOW = 256  # articles whose results are given before the next are begun


@dataclass(frozen=True)
class Request:
    """One use of `summarize` or `caption`, with all that decides its rows."""

    task: str  # "summarize" or "caption"
    recipe: Recipe
    summarizer: Checkpoint | None
    captioner: Checkpoint | None
    gallery: str | None
    captions: str  # of which images: "all", "missing" (those without alt text) or "none"
    inputs: Sequence[str] = ()  # as they were typed, since that is a lone file's id
    directory: str = ""  # where they were typed

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Request":
        opened: dict[str, Any] = saved | {"recipe": Recipe.model_validate(saved["recipe"])}
        for name, task in ("summarizer", "summarize"), ("captioner", "caption"):
            opened[name] = saved[name] and Checkpoint.open(saved[name], task)
        return cls(**opened)

    def remember(self, work: WorkFolder) -> None:
        """Save it in the place of any earlier request of the same kind for the same inputs."""
        models = {"summarizer": self.summarizer, "captioner": self.captioner}
        saved = vars(self) | {name: model and str(model.folder) for name, model in models.items()}
        saved |= {"recipe": self.recipe.model_dump(), "inputs": list(self.inputs)}
        work.add_request(saved, lambda other: _subject(other) == _subject(saved))

    def plan(self, work: WorkFolder | None, **given: Any) -> ModelPlan:
        """Plan it, on the work folder's cache or in scratch space."""
        plan = ModelPlan(
            self.recipe,
            Cache(work.stages if work else None),
            self._entries,
            references=False,
            builds_graph=False,
            graph_shard=graph_for(self.summarizer, work) if self.task == "summarize" else None,
            gallery=self.gallery,
            summarizer=self.summarizer,
            captioner=self.captioner,
        )
        return replace(plan, **given)

    def summaries(self, pipeline: Pipeline, work: WorkFolder | None) -> Iterator[Summary]:
        """Run the stages that are left after `ingest`, and yield the results in order."""
        pipeline.run(*result_stages(pipeline))
        picker = self._picker(pipeline, work)
        for window in _windows(pipeline):
            window.run(Summaries.name)
            captioned = None
            if captioning := self._captioning(window, picker):
                captioning.run(Captions.name)
                captioned = captioning.upstream
            yield from summary_results(window.upstream, picker, captioned)

    def image_captions(self, pipeline: Pipeline) -> Iterator[Caption]:
        """Run the stages that are left after `ingest`, and yield the results in order."""
        require_captioner(pipeline.plan)
        decoded = False
        for window in _windows(pipeline):
            captioning = self._captioning(window, None) or window
            counts = captioning.run(Captions.name)[Captions.name]
            decoded |= bool(counts["computed"] or counts["reused"])
            yield from caption_results(captioning.upstream, self.captions == "missing")
        if not decoded and self.captions == "all" and pipeline.plan.options.part == (0, 1):
            raise StandfirstError("the input has no image that could be decoded")

    def inspect(
        self, work: WorkFolder, ingest: bool = False
    ) -> Iterator[tuple[Pipeline, Inspection]]:
        """Find how its stages stand. With `ingest`, inputs that have changed are read first."""
        pipeline, picker = Pipeline(self.plan(work, download=False), MODEL_STAGES), None
        if ingest:
            pipeline.run("ingest")
        stages = ["ingest"]
        if self.task == "summarize":
            stages += [*result_stages(pipeline), Summaries.name]
        yield from ((pipeline, found) for found in pipeline.inspect(stages))
        if self.task == "summarize":
            picker = self._picker(pipeline, work, report=False)
        if captioning := self._captioning(pipeline, picker):
            yield from ((captioning, found) for found in captioning.inspect([Captions.name]))

    def _entries(self) -> Iterable[Entry]:
        with chdir(self.directory):
            for name in self.inputs:
                yield from scan(name, self.recipe.columns)

    def _picker(self, pipeline: Pipeline, work: WorkFolder | None, report: bool = True) -> Picker:
        owner = self.summarizer or work
        return archive_picker(pipeline.upstream, owner.folder if owner else None, report)

    def _captioning(self, pipeline: Pipeline, picker: Picker | None) -> Pipeline | None:
        """Narrow the pipeline to the images that are to get a caption."""
        corpus = pipeline.upstream.corpus
        if self.captions == "none" or not can_caption(pipeline.plan):
            return None
        if self.captions == "all":
            return pipeline
        keys = (
            picked_without_alt_text(pipeline.upstream, picker)
            if picker
            else without_alt_text(corpus)
        )
        return pipeline.narrowed(replace(corpus, only_images=keys))


def input_paths(saved: dict[str, Any]) -> list[Path]:
    """List the inputs of a request as a work folder has it."""
    return [Path(os.path.normpath(Path(saved["directory"], name))) for name in saved["inputs"]]


def _subject(saved: dict[str, Any]) -> object:
    return saved["task"], saved["captions"], input_paths(saved)


def _windows(pipeline: Pipeline) -> Iterator[Pipeline]:
    """Divide a run that cannot resume, so that results come early. A stored one stays whole."""
    corpus = pipeline.upstream.corpus
    if pipeline.plan.cache.is_durable or len(corpus) <= _WINDOW:
        yield pipeline
        return
    with progress("in all", len(corpus), "articles") as bar:
        for indices in batched(range(len(corpus)), _WINDOW):
            yield pipeline.narrowed(corpus.take(indices))
            bar.update(len(indices))
