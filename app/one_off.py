"""The batch stages, run on inputs that belong to no work folder. Their models stay loaded."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from standfirst.data.errors import StandfirstError
from standfirst.data.recipe import Recipe, load_recipe
from standfirst.data.store.work_folder import MARKER, WorkFolder
from standfirst.inputs import Location, Source
from standfirst.model.checkpoint import Checkpoint
from standfirst.pipeline.plan import Plan
from standfirst.pipeline.runner import RunOptions
from standfirst.pipeline.stage import Stage
from standfirst.summarize import recipe_for
from standfirst.workspace import last_graph


def open_work(folder: Location | None) -> WorkFolder | None:
    if folder and not Path(folder, MARKER).expanduser().exists():
        raise StandfirstError(f"{folder} is not a work folder")
    return WorkFolder.open(Path(folder)) if folder else None


class OneOff:
    def __init__(
        self,
        checkpoint: Checkpoint | None,
        recipe: str | None,
        settings: Mapping[str, object] | None,
        work: WorkFolder | None,
        gallery: Location | None,
    ) -> None:
        """The recipe is the one named, or else the work folder's, or else the checkpoint's."""
        base = checkpoint.info.recipe if checkpoint else Recipe()
        base = load_recipe(recipe) if recipe else work.recipe(base) if work else base
        assignments = [f"{name}={value}" for name, value in (settings or {}).items()]
        self.recipe = recipe_for(checkpoint, base.changed(*assignments))
        self._graph = last_graph(work) if work else None
        gallery = gallery or (work.gallery if work else None)
        self._gallery = None if gallery in (None, "none") else str(gallery)
        self._scratch = tempfile.TemporaryDirectory(prefix="standfirst-")
        self._gallery_cache = work.stages if work else Path(self._scratch.name)
        self._stages: dict[str, Stage] = {}

    @contextmanager
    def plan(self, sources: Sequence[Source], *changes: str) -> Iterator[Plan]:
        """With the inputs ingested. They bring no reference summary and no gold image."""
        with tempfile.TemporaryDirectory(dir=self._scratch.name) as cache:
            plan = Plan(
                self.recipe.changed(*changes),
                Path(cache),
                lambda: (entry for source in sources for entry in source()),
                graph_shard=self._graph,
                gallery=self._gallery,
                gallery_cache=self._gallery_cache,
                options=RunOptions(workers=1, max_failed=1),
                references=False,
                stages=self._stages,
            )
            plan.run("ingest")
            yield plan
