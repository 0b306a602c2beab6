"""A work folder in use: the plans for its corpus, and remembering what a command was given."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from standfirst.data.corpora import locate_corpus, scan
from standfirst.data.errors import StandfirstError
from standfirst.data.graphs import graph_files
from standfirst.data.recipe import Recipe
from standfirst.data.store.cache import Cache
from standfirst.data.store.work_folder import INPUT_FIELDS, WorkFolder
from standfirst.model.checkpoint import Checkpoint
from standfirst.pipeline.plan import Plan, RunOptions
from standfirst.pipeline.planner import Counts, Inspection, Pipeline
from standfirst.pipeline.review import TooManyFailures
from standfirst.plans import ModelPlan, choose_checkpoint, graph_for, resolve_recipe
from standfirst.request import Request, input_paths
from standfirst.summarize import MODEL_STAGES

log = logging.getLogger(__name__)

_MODEL_STAGE_NAMES = [stage.name for stage in MODEL_STAGES]


@dataclass(frozen=True)
class Workspace:
    work: WorkFolder
    options: RunOptions = field(default_factory=RunOptions)
    settings: Mapping[str, object] = field(default_factory=dict)  # those given to this command
    download: bool = True

    def pipeline(self, recipe: Recipe | None = None) -> Pipeline:
        """Plan the stages of the folder's corpus, with a graph of its own."""
        work = self.work
        plan = Plan(**self._inputs(recipe or work.recipe()), kg=work.kg, graph_key=work.graph_key)
        return Pipeline(plan)

    def model_pipeline(
        self, summarizer: Checkpoint | None = None, captioner: Checkpoint | None = None
    ) -> Pipeline:
        """Plan inference on the folder's corpus. It links only with a graph that exists."""
        recipe = resolve_recipe(summarizer or captioner, self.work, settings=self.settings)
        plan = ModelPlan(
            **self._inputs(recipe),
            builds_graph=False,
            graph_shard=graph_for(summarizer, self.work),
            summarizer=summarizer,
            captioner=captioner,
        )
        return Pipeline(plan, MODEL_STAGES)

    def pipeline_for(self, stages: Sequence[str]) -> Pipeline:
        """Plan these stages. Those that run a model use the one that was last trained here."""
        tasks = [stage.task for stage in MODEL_STAGES if stage.name in stages]
        if not tasks:
            return self.pipeline()
        trained = {task: choose_checkpoint(None, self.work, task) for task in tasks}
        return self.model_pipeline(trained.get("summarize"), trained.get("caption"))

    def mixed_pipelines(self, recipe: Recipe) -> list[tuple[Pipeline, float]]:
        """Plan the further corpora of captions, each with its ratio to the main one."""
        return [
            (replace(self, work=replace(self.work, corpus=corpus)).pipeline(recipe), ratio)
            for corpus, ratio in self.work.mix.items()
        ]

    def run(self, pipeline: Pipeline, *stages: str) -> Counts:
        """Run these stages, and remember what the command was given unless it is refused."""
        needed = pipeline.with_needs(stages)
        if not self.work.corpus and set(needed) != {"ingest", "graph"}:
            raise StandfirstError("only the graph can be made without a corpus: give --corpus PATH")
        require_gallery(self.work.gallery)
        with self.remembering(pipeline):
            counts = pipeline.run(*stages)
        if pipeline.upstream.built_graph:
            self.work.graph_key = pipeline.upstream.built_graph[0]
            self.work.remember("graph_key")
        return counts

    @contextmanager
    def remembering(self, pipeline: Pipeline) -> Iterator[None]:
        """Save the inputs now, so that a killed command resumes; and put back any that is refused.

        A corpus that was read stays, with the columns that it was read by.
        """
        self.work.remember(*INPUT_FIELDS)
        try:
            yield
        except TooManyFailures:
            raise
        except StandfirstError:
            before = WorkFolder(self.work.folder, **self.work.as_opened)
            if pipeline.upstream.ingested:
                columns = [
                    f"columns.{key}={name}" for key, name in pipeline.plan.recipe.columns if name
                ]
                others = [text for text in before.assignments if not text.startswith("columns.")]
                before.corpus, before.cache = self.work.corpus, self.work.cache
                before.assignments = others + columns
            before.remember(*INPUT_FIELDS)
            raise

    def inspect(self, strict: bool = False) -> Iterator[tuple[Pipeline, Inspection]]:
        """Find how the stages stand for every corpus, model and request of the folder.

        Nothing is downloaded or computed, except that with `strict` changed inputs are read. Then
        an input that is gone is an error, and otherwise a warning.
        """
        work, offline = self.work, replace(self, download=False, options=RunOptions(max_failed=1))
        if work.corpus or work.kg or not work.requests:
            main = offline.pipeline()
            plans: list[tuple[Pipeline, list[str] | None]] = [(main, None)]
            plans += [(mixed, None) for mixed, _ in offline.mixed_pipelines(main.plan.recipe)]
            for name in filter(main.plan.cache.has_run, _MODEL_STAGE_NAMES if work.corpus else []):
                plans.append((replace(offline, settings={}).pipeline_for([name]), [name]))
            for pipeline, stages in plans:
                if strict and work.corpus:
                    pipeline.run("ingest")
                yield from ((pipeline, found) for found in pipeline.inspect(stages))
        for saved in work.requests:
            try:
                yield from Request.from_json(saved).inspect(work, strict)
            except (StandfirstError, FileNotFoundError) as error:
                path = input_paths(saved)[0]
                problem = (
                    f"{work.folder} holds results for {path}, but {error}: put it back, or run "
                    f"`standfirst clean --forget {path}`"
                )
                if strict:
                    raise StandfirstError(problem) from None
                log.warning(problem)

    def _inputs(self, recipe: Recipe) -> dict[str, Any]:
        """Check the folder's corpus and graph, and return what all its plans share."""
        work = self.work
        if work.corpus:
            locate_corpus(work.corpus)
        elif not work.kg:
            folder = os.path.relpath(work.folder)
            raise StandfirstError(f"{folder} has no corpus yet: give --corpus PATH")
        if work.kg:
            graph_files(work.kg)
        return {
            "recipe": recipe,
            "cache": Cache(work.stages),
            "entries": partial(scan, work.corpus, recipe.columns) if work.corpus else None,
            "gallery": work.gallery,
            "download": self.download,
            "options": self.options,
        }


def require_gallery(gallery: str | None) -> None:
    if gallery and not os.path.isdir(gallery):
        raise StandfirstError(
            f"the gallery {gallery} is not a folder: give another, or --gallery none"
        )
