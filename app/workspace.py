"""A work folder in use: its recipe, and the plan of its stages."""

import logging
import os
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path

from standfirst.data.corpora import locate_corpus, scan
from standfirst.data.errors import StandfirstError
from standfirst.data.graphs import graph_files
from standfirst.data.recipe import Recipe, parse_assignments
from standfirst.data.store.atomic import write_text
from standfirst.data.store.keys import digest
from standfirst.data.store.work_folder import RUN_FIELDS, WorkFolder
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.training.run_folder import RunFolder
from standfirst.pipeline.jobs import stage_store
from standfirst.pipeline.plan import NEEDS, ON_DEMAND, Plan
from standfirst.pipeline.runner import Job, RunOptions, StageStatus, survey
from standfirst.pipeline.stages.graph import GraphStage
from standfirst.runtime.weights import ModelUnavailable

log = logging.getLogger(__name__)
USERS = "users"  # in a cache: the work folders that share it, whose shards `clean` must keep


class Workspace:
    def __init__(self, work: WorkFolder, options: RunOptions | None = None) -> None:
        self.work, self.options = work, options or RunOptions()

    @classmethod
    def from_arguments(cls, args: Namespace) -> "Workspace":
        work = WorkFolder.open(
            args.work or Path("work"),
            args.corpus,
            args.kg,
            args.cache,
            args.recipe,
            args.set,
            args.gallery,
            getattr(args, "mix", ()),
        )
        given = parse_assignments(args.set)
        if remembered := [text for text in work.assignments if text.partition("=")[0] not in given]:
            log.info(f"remembered settings: {' '.join(remembered)} (--recipe resets them)")
        part = getattr(args, "part", (0, 1))
        return cls(work, RunOptions(args.executor, args.workers, part, args.retry, args.max_failed))

    def plan(self, recipe: Recipe | None = None) -> Plan:
        work, recipe = self.work, recipe or self.work.recipe()
        if work.corpus:
            locate_corpus(work.corpus)
        elif not work.kg:
            raise StandfirstError(
                f"{os.path.relpath(work.folder)} has no corpus yet: give --corpus PATH"
            )
        if work.kg:
            graph_files(work.kg)
        entries = partial(scan, work.corpus, recipe.columns) if work.corpus else None
        return Plan(
            recipe,
            work.stages,
            entries,
            work.kg,
            work.graph_key,
            gallery=work.gallery,
            options=self.options,
        )

    def mixed_plans(self, main: Plan) -> list[tuple[Plan, float]]:
        """The further corpora of captions, with their ratios to the main one."""
        return [
            (Workspace(replace(self.work, corpus=corpus), self.options).plan(main.recipe), ratio)
            for corpus, ratio in self.work.mix.items()
        ]

    def run(self, plan: Plan, *stages: str) -> dict[str, dict[str, int]]:
        """Remember what the command was given, and run these stages."""
        plan.check(*stages)
        if plan.gallery and not os.path.isdir(plan.gallery):
            raise StandfirstError(
                f"the gallery {plan.gallery} is not a folder: give another, or --gallery none"
            )
        self.work.remember_inputs()
        if not (user := self.work.stages / USERS / digest(self.work.folder)).exists():
            write_text(user, str(self.work.folder))
        counts = plan.run(*stages)
        if "graph" in plan.surveys:
            self.work.graph_key = plan.graph_key
            self.work.remember("graph_key")
        return counts


def last_checkpoints(work: WorkFolder, task: str) -> list[Checkpoint]:
    """Those that the folder's last training run of this task kept, the best first."""
    if not (run := getattr(work, RUN_FIELDS[task])):
        return []
    if not (best := RunFolder(work.folder / run).best()):
        raise StandfirstError(f"{work.folder / run} is gone: train again, or give --checkpoint")
    return [Checkpoint.open(folder, task) for folder, _ in best]


def last_graph(work: WorkFolder) -> Path | None:
    """The shard of the graph that the folder last used, found without reading its corpus."""
    if not work.graph_key:
        return None
    return stage_store(work.stages, GraphStage(work.recipe().graph)).shard_with(work.graph_key)


def look(plan: Plan, name: str) -> tuple[Job, StageStatus] | None:
    """How a stage stands, computing nothing. Call it for the stages in order."""
    plan.download = False
    if plan.corpus is None and name not in ("ingest", "graph"):
        return None
    if (name in ON_DEMAND or not plan.implies(name)) and not (plan.cache / name).exists():
        return None
    if not (job := plan.job(name)):
        return None
    found = survey(job)
    plan.note(job, found)
    return job, found


def look_at_all(plan: Plan) -> tuple[list[tuple[Job, StageStatus]], set[str]]:
    """And the stages of which nothing can be said, since a model that they depend on is absent."""
    found, unknown = [], set[str]()
    for name in NEEDS:
        try:
            if unknown.intersection(plan.needs(name)):
                unknown.add(name)
            elif state := look(plan, name):
                found.append(state)
        except ModelUnavailable:
            unknown.add(name)
    return found, unknown
