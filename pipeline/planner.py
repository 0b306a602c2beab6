"""Running the stages that a command needs, each after those that it reads."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from standfirst.data.corpus import Corpus
from standfirst.data.errors import StandfirstError
from standfirst.pipeline.catalog import installed_stages
from standfirst.pipeline.plan import Plan, RunOptions
from standfirst.pipeline.review import review
from standfirst.pipeline.runner import Job, job_status, run_job
from standfirst.pipeline.stage import Stage
from standfirst.pipeline.upstream import StageStatus, Upstream
from standfirst.runtime.weights import ModelUnavailable

Counts = dict[str, dict[str, int]]  # by stage: the rows computed, reused and failed


@dataclass(frozen=True)
class Inspection:
    """How a stage stands. Without a `job`, `note` says why there is none."""

    name: str
    job: Job | None = None
    status: StageStatus | None = None
    note: str = ""
    is_unknown: bool = False  # It may want rows, but which ones cannot be said yet.


class Pipeline:
    """A plan being carried out. `upstream` is what its stages have made so far."""

    def __init__(
        self,
        plan: Plan,
        more_stages: Sequence[type[Stage]] = (),
        loaded: dict[str, Stage] | None = None,
    ) -> None:
        """Pipelines that are given the same `loaded` dictionary load each model only once."""
        self.plan = plan
        self.stages = {stage.name: stage for stage in [*installed_stages(), *more_stages]}
        self.upstream = Upstream(plan)
        self._more_stages = more_stages
        self._loaded = {} if loaded is None else loaded
        for name in plan.recipe.stages.keys() - self.stages.keys():
            raise StandfirstError(f"the settings stages.{name}.* are of no installed stage")

    def narrowed(self, corpus: Corpus) -> "Pipeline":
        """Return a pipeline that goes on from here with only some of the corpus."""
        pipeline = Pipeline(self.plan, self._more_stages, self._loaded)
        pipeline.upstream = replace(self.upstream, ingested=corpus)
        return pipeline

    def stage(self, name: str) -> type[Stage]:
        if name not in self.stages:
            raise StandfirstError(f"no stage {name}: choose from {', '.join(self._choices())}")
        return self.stages[name]

    def wanted(self, names: Iterable[str]) -> list[str]:
        """Keep those of these stages that the plan has a use for."""
        return [name for name in names if self.stage(name).is_wanted(self.plan)]

    def needs(self, name: str) -> list[str]:
        return self.wanted(self.stage(name).needs(self.plan))

    def with_needs(self, names: Iterable[str]) -> list[str]:
        """Order these stages and groups, with all that they read."""
        asked = set[str]()
        for name in names:
            members = [stage.name for stage in self.stages.values() if stage.group == name]
            asked.update(self.wanted(members) if members else [self.stage(name).name])
        ordered: list[str] = []

        def add(name: str, readers: list[str]) -> None:
            if name in readers:
                raise StandfirstError(f"the stage {name} reads itself: {', '.join(readers)}")
            if name not in ordered:
                for need in self.needs(name):
                    add(need, [*readers, name])
                ordered.append(name)

        for name in self.stages:
            if name in asked:
                add(name, [])
        return ordered

    def run(self, *names: str) -> Counts:
        """Run these stages or groups, and those that they read. Each runs only once."""
        counts = {}
        for name in self.with_needs(names):
            counts[name] = {"computed": 0, "reused": 0, "failed": 0}
            if name not in self.upstream.statuses and (job := self._job(name)):
                self.plan.check(job.store.settings)
                status, counts[name] = run_job(job, self._options_for(job.stage))
                self._add(job, status)
                review(job.stage, self.upstream, changed=counts[name]["computed"] > 0)
        return counts

    def inspect(self, names: Iterable[str] | None = None) -> Iterator[Inspection]:
        """Find how these stages stand, computing nothing. By default, all that are in use."""
        in_use = self.with_needs(filter(self._is_in_use, self.stages) if names is None else names)
        unknown = dict[str, str]()  # with the reasons
        for name in [*in_use, *(name for name in self.stages if name not in in_use)]:
            if name not in in_use:
                yield Inspection(name, note="not asked for")
                continue
            reason = next((f"after {need}" for need in self.needs(name) if need in unknown), "")
            try:
                job = None if reason else self._job(name)
            except ModelUnavailable as error:
                job, reason = None, str(error).partition(":")[0]
            if reason:
                unknown[name] = reason
                yield Inspection(name, note=reason, is_unknown=True)
            elif job:
                self._add(job, self.upstream.statuses.get(name) or job_status(job))
                yield Inspection(name, job, self.upstream.statuses[name])
            elif waiting := self.unfinished_need(name):
                unknown[name] = f"after {waiting}"
                yield Inspection(name, note=unknown[name], is_unknown=True)
            else:
                yield Inspection(name, note="no input")

    def unfinished_need(self, name: str) -> str | None:
        """Name a stage that this one reads and that has rows left to do."""
        statuses = self.upstream.statuses
        return next((n for n in self.needs(name) if n in statuses and statuses[n].todo), None)

    def _is_in_use(self, name: str) -> bool:
        stage = self.stages[name]
        return self.plan.cache.has_run(name) or bool(stage.group and stage.is_wanted(self.plan))

    def _choices(self) -> list[str]:
        groups = dict.fromkeys(stage.group for stage in self.stages.values() if stage.group)
        return [*self.stages, *groups]

    def _job(self, name: str) -> Job | None:
        if not self.stages[name].has_input(self.upstream):
            return None
        stage = self.stages[name].create(self.upstream)
        if self._loaded.get(name) == stage:
            stage = self._loaded[name]
        self._loaded[name] = stage
        return Job(stage, stage.store(self.plan), partial(stage.inputs, self.upstream))

    def _add(self, job: Job, status: StageStatus) -> None:
        name, before = job.stage.name, self.upstream
        upstream = replace(
            before,
            stores={**before.stores, name: job.store},
            statuses={**before.statuses, name: status},
            units={**before.units, name: job.stage.unit},
        )
        self.upstream = job.stage.provide(upstream)

    def _options_for(self, stage: Stage) -> RunOptions:
        if stage.one_row_a_shard:
            return RunOptions()
        return self.plan.options if stage.divided else replace(self.plan.options, part=(0, 1))
