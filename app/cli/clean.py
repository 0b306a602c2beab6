"""`standfirst clean`: shards that no work folder of this cache has a use for."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from standfirst.data.errors import StandfirstError
from standfirst.data.store.atomic import remove
from standfirst.data.store.rows import Keys, Rows
from standfirst.data.store.shards import read_shard
from standfirst.data.store.work_folder import WorkFolder
from standfirst.display import print_json, print_text
from standfirst.pipeline.plan import NEEDS, Plan
from standfirst.workspace import USERS, Workspace, look_at_all


def main(args: Namespace) -> None:
    sizes = {path: _size(path) for path in unused(Workspace.from_arguments(args).work)}
    for path in sizes if args.yes else []:
        remove(path)
    if args.json:
        print_json({"paths": list(sizes), "bytes": sum(sizes.values()), "deleted": args.yes})
        return
    for path, size in sizes.items():
        print_text(f"{tqdm.format_sizeof(size, 'B'):>8}  {path}")
    total = tqdm.format_sizeof(sum(sizes.values()), "B")
    outcome = f"deleted {total}" if args.yes else f"{total} would go: add --yes to delete it"
    print_text(outcome if sizes else "nothing to clean")


def unused(work: WorkFolder) -> list[Path]:
    wanted, unknown = defaultdict[Path, list[Keys]](list), set[str]()
    for corpus, plan in _plans(work):
        found, unsure = look_at_all(plan)
        unknown |= unsure
        for job, survey in found:
            if job.stage.name == "ingest" and survey.todo:
                raise StandfirstError(
                    f"{corpus} has changed, so what it needs is unknown: first run "
                    "`standfirst run ingest`, or the command that last used it"
                )
            wanted[job.store.folder].append(survey.wanted)
    stages = [name for name in NEEDS if name not in unknown]
    paths = []
    for folder in sorted(
        card.parent for name in stages for card in work.stages.glob(f"{name}/*/stage.json")
    ):
        if folder not in wanted:
            paths.append(folder)
            continue
        keys = set(np.concatenate(wanted[folder]).tolist())
        shards = sorted(folder.glob("*.arrow"))
        paths += [
            path for path in shards if keys.isdisjoint(Rows([read_shard(path)]).keys.tolist())
        ]
        paths += folder.glob("*.damaged")
    return paths


def _plans(work: WorkFolder) -> Iterator[tuple[str, Plan]]:
    """Of every corpus of every work folder that still uses this cache."""
    others = {Path(user.read_text()) for user in work.stages.glob(f"{USERS}/[!.]*")}
    for user in [work, *map(WorkFolder.open, others - {work.folder})]:
        if user.stages == work.stages:
            main = Workspace(user).plan()
            for plan in main, *(mixed for mixed, _ in Workspace(user).mixed_plans(main)):
                yield f"a corpus of {user.folder}", plan


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())
