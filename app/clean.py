"""Finding the shards and the personal rows that no work folder of a cache has a use for."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from standfirst.data.errors import StandfirstError
from standfirst.data.store.atomic import remove
from standfirst.data.store.rows import Keys
from standfirst.data.store.shards import Store
from standfirst.data.store.work_folder import MARKER, WorkFolder
from standfirst.pipeline.catalog import installed_stages
from standfirst.request import input_paths
from standfirst.summarize import MODEL_STAGES
from standfirst.workspace import Workspace


@dataclass
class Unused:
    paths: list[Path] = field(default_factory=list)  # whole shards and folders
    mixed: list[tuple[Store, Path, Keys]] = field(default_factory=list)  # with the keys to keep

    def delete(self) -> None:
        for path in self.paths:
            remove(path)
        for store, path, keys in self.mixed:
            store.keep_only(path, keys)


@dataclass
class _Uses:
    stores: dict[Path, Store] = field(default_factory=dict)
    keys: dict[Path, list[Keys]] = field(default_factory=lambda: defaultdict(list))
    unsure_folders: set[Path] = field(default_factory=set)
    unsure_stages: set[str] = field(default_factory=set)


def find_unused(work: WorkFolder) -> Unused:
    """Find what can go. Whatever is in doubt stays."""
    uses, unused = _Uses(), Unused()
    for user in _users(work):
        _add_uses(uses, user)
    for stage in [*installed_stages(), *MODEL_STAGES]:
        if stage.name in uses.unsure_stages:
            continue
        for folder in sorted(
            path.parent for path in work.stages.glob(f"{stage.name}/*/stage.json")
        ):
            if folder not in uses.stores:
                unused.paths.append(folder)
            elif folder not in uses.unsure_folders:
                wanted = np.concatenate(uses.keys[folder])
                _add_shards(unused, uses.stores[folder], wanted, stage.is_personal)
    return unused


def forget(work: WorkFolder, path: Path) -> None:
    """Give up the rows of a deleted work folder, or of an input of `summarize` or `caption`."""
    kept = [saved for saved in work.requests if path.absolute() not in input_paths(saved)]
    if path.resolve() in work.cache_users():
        work.forget_user(path.resolve())
    elif kept != work.requests:
        work.requests = kept
        work.remember("requests")
    else:
        raise StandfirstError(f"{path} is no input of {work.folder}, and does not use its cache")


def _users(work: WorkFolder) -> Iterator[WorkFolder]:
    """Yield every work folder of this cache as it remembers itself, whatever this command says."""
    yield work
    remembered = WorkFolder.open(work.folder)
    if remembered != work and (remembered.corpus or remembered.kg):
        yield remembered
    for folder in work.cache_users():
        if not (folder / MARKER).exists():
            raise StandfirstError(
                f"{folder} used this cache and is gone, so nothing is cleaned: if it was moved, "
                f"run any stage there once; if it was deleted, add --forget {folder}"
            )
        other = WorkFolder.open(folder)
        if other.stages == work.stages and (other.corpus or other.kg or other.requests):
            yield other


def _add_uses(uses: _Uses, work: WorkFolder) -> None:
    for pipeline, found in Workspace(work).inspect(strict=True):
        if found.is_unknown:
            uses.unsure_stages.add(found.name)
        if found.job and found.status:
            folder = found.job.store.folder
            uses.stores[folder] = found.job.store
            uses.keys[folder].append(found.status.wanted)
            if pipeline.unfinished_need(found.name):  # Its keys follow from rows yet to come.
                uses.unsure_folders.add(folder)


def _add_shards(unused: Unused, store: Store, wanted: Keys, is_personal: bool) -> None:
    shards = store.shards()
    in_use = np.isin(store.rows().keys, wanted)
    ends = np.cumsum([len(shard) for shard in shards.values()])
    for path, used in zip(shards, np.split(in_use, ends[:-1]), strict=False):
        if not used.any():
            unused.paths.append(path)
        elif is_personal and not used.all():
            unused.mixed.append((store, path, wanted))
    unused.paths += [*store.folder.glob("*.damaged")]
