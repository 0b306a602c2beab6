"""`standfirst status`: each stage's rows, why it is stale, and what the rest will cost."""

import json
from argparse import Namespace
from datetime import timedelta
from typing import Any

from tqdm import tqdm

from standfirst.data.store.shards import Store
from standfirst.display import print_json, print_text, table
from standfirst.pipeline.plan import NEEDS, ON_DEMAND, Plan
from standfirst.pipeline.runner import Job, StageStatus
from standfirst.runtime.weights import ModelUnavailable
from standfirst.workspace import Workspace, look


def main(args: Namespace) -> None:
    workspace = Workspace.from_arguments(args)
    plan, stages = workspace.plan(), dict[str, dict[str, Any]]()
    for name in NEEDS:
        stages[name] = _stage_status(plan, name, stages)
    if args.json:
        print_json(stages)
        return
    rows = (
        [
            name,
            *(stage[count] for count in ("done", "todo", "failed")),
            _size(stage["bytes"]),
            _size(stage["bytes_left"]),
            timedelta(seconds=round(stage["seconds_left"])) if stage["seconds_left"] else "",
            stage["note"],
        ]
        for name, stage in stages.items()
    )
    work = workspace.work
    print_text(f"corpus: {work.corpus}\ngraph:  {work.kg or 'from the corpus'}")
    print_text(f"faces:  {work.gallery or 'no gallery'}\nrecipe: {work.recipe_name or 'default'}")
    print_text(f"models: {', '.join(filter(None, [work.run, work.caption_run])) or 'not trained'}")
    print_text(
        table(["stage", "done", "to do", "failed", "disk", "disk to come", "time left", ""], rows)
    )


def _stage_status(plan: Plan, name: str, earlier: dict[str, dict[str, Any]]) -> dict[str, Any]:
    unfinished = [need for need in plan.needs(name) if earlier[need]["todo"] != 0]
    empty = dict.fromkeys(["done", "todo", "failed", "bytes", "bytes_left", "seconds_left"], 0)
    try:
        found = look(plan, name)
    except ModelUnavailable as error:
        return empty | {"todo": None, "note": str(error).partition(":")[0], "folder": None}
    if not found:
        if name in ON_DEMAND or not plan.implies(name):
            return empty | {"note": "not asked for", "folder": None}
        note = f"after {unfinished[0]}" if unfinished else "no input"
        return empty | {"todo": None if unfinished else 0, "note": note, "folder": None}
    job, survey = found
    notes = [
        _why_stale(job, survey),
        "more after ingest" * (name != "ingest" and bool(earlier["ingest"]["todo"])),
    ]
    seconds, size = _row_cost(job)
    return {
        "done": survey.done,
        "todo": len(survey.todo),
        "failed": len(survey.failures),
        "bytes": sum(shard.nbytes for shard in job.store.shards().values()),
        "bytes_left": round(size * len(survey.todo)),
        "seconds_left": round(seconds * len(survey.todo), 1),
        "note": "; ".join(filter(None, notes)),
        "folder": job.store.folder,
    }


def _others(store: Store) -> list[Store]:
    """The same stage under other settings, the latest first."""
    cards = sorted(
        store.folder.parent.glob("*/stage.json"), key=lambda p: -p.parent.stat().st_mtime
    )
    others = (card for card in cards if card.parent != store.folder)
    return [Store(store.folder.parents[1], store.stage, json.loads(c.read_bytes())) for c in others]


def _why_stale(job: Job, survey: StageStatus) -> str:
    if not survey.todo:
        return ""
    others, settings = _others(job.store), job.store.settings
    if survey.done or not others:
        return "stale: new or changed input" if job.store.shards() else ""
    changed = [name for name, value in settings.items() if others[0].settings.get(name) != value]
    return f"stale: {', '.join(changed)} changed"


def _row_cost(job: Job) -> tuple[float, float]:
    """Seconds and bytes a row: as measured here, or else typical of two cores."""
    shards = list(job.store.shards().values())
    if not (rows := sum(map(len, shards))):
        return job.stage.typical_row
    seconds = sum(float(shard.schema.metadata[b"seconds"]) for shard in shards)
    return seconds / rows, sum(shard.nbytes for shard in shards) / rows


def _size(count: int) -> str:
    return tqdm.format_sizeof(count, "B") if count else ""
