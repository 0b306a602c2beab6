"""How a work folder stands: each stage's rows, the cost of the rest, and the training runs."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from standfirst.data.store.shards import Store, seconds_of
from standfirst.data.store.work_folder import WorkFolder
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.training.run_folder import RunFolder
from standfirst.pipeline.planner import Inspection
from standfirst.pipeline.runner import Job
from standfirst.pipeline.upstream import StageStatus
from standfirst.summarize import MODEL_STAGES
from standfirst.workspace import Workspace

_NUMBERS = "done", "todo", "failed", "bytes", "bytes_left", "seconds_left"
_NOT_ASKED_FOR = "not asked for"


def stage_statuses(workspace: Workspace) -> dict[str, dict[str, Any]]:
    """Sum up each stage, over the folder's corpora and the inputs that it has summarised."""
    by_stage = defaultdict[str, list[Inspection]](list)
    waiting = {}
    for pipeline, found in workspace.inspect():
        by_stage[found.name].append(found)
        if found.job and (need := pipeline.unfinished_need(found.name)):
            waiting[found.name] = f"more after {need}"
    for stage in MODEL_STAGES:
        by_stage[stage.name].append(Inspection(stage.name, note=_NOT_ASKED_FOR))
    return {name: _summed(found, waiting.get(name, "")) for name, found in by_stage.items()}


def _summed(inspections: Sequence[Inspection], waiting: str) -> dict[str, Any]:
    totals: dict[str, Any] = dict.fromkeys(_NUMBERS, 0)
    by_folder = defaultdict[object, list[tuple[Job, StageStatus]]](list)
    for found in inspections:
        if found.job and found.status:
            by_folder[found.job.store.folder].append((found.job, found.status))
    if not by_folder:
        telling = max(inspections, key=lambda f: (f.is_unknown, f.note != _NOT_ASKED_FOR))
        todo = None if telling.is_unknown else 0
        return totals | {"todo": todo, "note": telling.note, "folder": None}

    notes = []
    for uses in by_folder.values():
        job, status = uses[0][0], _merged([status for _, status in uses])
        seconds, size = _row_cost(job)
        totals["done"] += status.done
        totals["todo"] += len(status.todo)
        totals["failed"] += len(status.failures)
        totals["bytes"] += sum(shard.nbytes for shard in job.store.shards().values())
        totals["bytes_left"] += round(size * len(status.todo))
        totals["seconds_left"] += round(seconds * len(status.todo), 1)
        notes.append(_why_stale(job, status))
    note = "; ".join(filter(None, dict.fromkeys([*notes, waiting])))
    return totals | {"note": note, "folder": next(iter(by_folder))}


def _merged(statuses: Sequence[StageStatus]) -> StageStatus:
    wanted = np.unique(np.concatenate([status.wanted for status in statuses]))
    todo = set[str]().union(*(status.todo for status in statuses))
    failures = {key: why for status in statuses for key, why in status.failures.items()}
    return StageStatus(wanted, wanted, todo, failures)


def _why_stale(job: Job, status: StageStatus) -> str:
    if not status.todo:
        return ""
    earlier = _latest_other_settings(job.store)
    if status.done or earlier is None:
        return "stale: new or changed input" if job.store.shards() else ""
    settings = json.loads(json.dumps(job.store.settings, default=str))
    changed = [name for name, value in settings.items() if earlier.get(name) != value]
    return f"stale: {', '.join(changed)} changed"


def _latest_other_settings(store: Store) -> dict[str, Any] | None:
    """Read the settings under which the same stage last ran, if they were others."""
    others = [p for p in store.folder.parent.glob("*/stage.json") if p.parent != store.folder]
    latest = max(others, key=lambda path: path.parent.stat().st_mtime, default=None)
    return json.loads(latest.read_bytes()) if latest else None


def _row_cost(job: Job) -> tuple[float, float]:
    """Return the seconds and bytes of a row: as measured here, or else typical of two cores."""
    shards = list(job.store.shards().values())
    if not (rows := sum(map(len, shards))):
        return job.stage.typical_row
    return sum(map(seconds_of, shards)) / rows, sum(shard.nbytes for shard in shards) / rows


def training_runs(work: WorkFolder) -> list[dict[str, Any]]:
    """List the runs, oldest first, each with the settings in which it differs from another."""
    runs: list[dict[str, Any]] = []
    for path in sorted(work.folder.glob("runs/[!.]*"), key=lambda path: path.stat().st_mtime):
        folder = RunFolder(path)
        if not (latest := folder.latest()):
            continue
        info, name = Checkpoint.open(latest, None).info, f"runs/{path.name}"
        checkpoint, loss = next(iter(folder.best()), (None, None))
        runs.append(
            {
                "run": name,
                "task": info.task,
                "steps": folder.history().step,
                "validation_loss": loss,
                "checkpoint": checkpoint,
                "in_use": name in (work.run, work.caption_run),
                "settings": info.recipe.settings(),
            }
        )
    everything = [(run["task"], run["settings"]) for run in runs]
    for run in runs:
        others = [settings for task, settings in everything if task == run["task"]]
        run["settings"] = {
            name: value
            for name, value in run["settings"].items()
            if any(settings.get(name) != value for settings in others)
        }
    return runs
