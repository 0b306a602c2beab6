"""The plan of a command that uses models, and the one function that resolves its recipe."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from standfirst.data.errors import StandfirstError
from standfirst.data.recipe import Recipe, load_recipe, parse_assignments
from standfirst.data.store.cache import Cache
from standfirst.data.store.work_folder import RUN_FIELDS, WorkFolder
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.training.run_folder import RunFolder
from standfirst.pipeline.plan import Plan
from standfirst.pipeline.stages.graph import GraphStage

log = logging.getLogger(__name__)

NONE = "none"  # in the place of a checkpoint or a gallery that a work folder would lend


@dataclass(frozen=True)
class ModelPlan(Plan):
    """A plan for inference. Where a checkpoint is None, the recipe's pretrained model is used."""

    summarizer: Checkpoint | None = None
    captioner: Checkpoint | None = None

    @property
    def max_images(self) -> int:
        """The picker considers more images than EGMS has positions for."""
        return max(self.recipe.vision.max_images, self.recipe.pick.max_images)

    def check(self, settings: Mapping[str, Any]) -> None:
        """Refuse features from another encoder than a checkpoint was trained on."""
        for checkpoint in filter(None, [self.summarizer, self.captioner]):
            checkpoint.check_encoder(dict(settings))


def resolve_recipe(
    checkpoint: Checkpoint | None,
    work: WorkFolder | None = None,
    name: str | None = None,
    settings: Mapping[str, object] | None = None,
) -> Recipe:
    """Return the recipe that is named, or else the work folder's, or else the checkpoint's.

    `settings` are those given to this very command. What a summarizer was trained with stays as it
    was: a recipe or a work folder that differs is overruled, and such a setting is an error.
    """
    recipe = checkpoint.info.recipe if checkpoint else Recipe()
    if name:
        recipe = load_recipe(name)
    elif work:
        recipe = work.recipe(recipe)
    assignments = [f"{key}={value}" for key, value in (settings or {}).items()]
    recipe = recipe.changed(*assignments)
    if not checkpoint or checkpoint.info.task != "summarize":
        return recipe

    wanted, given = recipe.settings(), parse_assignments(assignments)
    trained = _trained_settings(checkpoint)
    if wanted["model.images"] == "none":  # Any summarizer can do without its images.
        del trained["model.images"]
    differing = {k: v for k, v in trained.items() if wanted.get(k) != v and not _has_moved(v)}
    for key in differing.keys() & given.keys() - {"vision.max_images"}:
        raise StandfirstError(
            f"{checkpoint.folder} was trained with {key}={differing[key]}, not {wanted[key]}: "
            "leave that setting out, or train with it, or pass --checkpoint none"
        )
    if differing:
        kept = " ".join(f"{key}={value}" for key, value in differing.items())
        log.info(f"as the checkpoint was trained: {kept}")
    return recipe.changed(*(f"{key}={value}" for key, value in differing.items()))


def _trained_settings(checkpoint: Checkpoint) -> dict[str, Any]:
    """Pick the settings that shape what the checkpoint's network reads."""
    recipe = checkpoint.info.recipe
    prefixes = ["model.", *(f"stages.{name}." for name in recipe.model.token_stages())]
    if checkpoint.sees_images:
        prefixes += ["link.ner", "vision.max_images"]
    settings = recipe.settings().items()
    return {key: value for key, value in settings if key.startswith(tuple(prefixes))}


def _has_moved(value: object) -> bool:
    """Tell whether a setting is a path that leads nowhere now, so that it must be given anew."""
    return isinstance(value, str) and os.path.isabs(value) and not os.path.exists(value)


def choose_checkpoints(
    given: str | os.PathLike[str] | None, work: WorkFolder | None, task: str
) -> list[Checkpoint]:
    """Open the one that is given; or else those that the work folder last trained, best first."""
    if given == NONE:
        return []
    if given:
        return [Checkpoint.open(Path(given), task)]
    if not work or not (run := getattr(work, RUN_FIELDS[task])):
        return []
    if not (best := RunFolder(work.folder / run).best()):
        raise StandfirstError(f"{work.folder / run} is gone: train again, or give --checkpoint")
    return [Checkpoint.open(folder, task) for folder, _ in best]


def choose_checkpoint(
    given: str | os.PathLike[str] | None, work: WorkFolder | None, task: str
) -> Checkpoint | None:
    return next(iter(choose_checkpoints(given, work, task)), None)


def graph_for(summarizer: Checkpoint | None, work: WorkFolder | None) -> Path | None:
    """Find the shard of the checkpoint's graph, or else of the one that the folder last used."""
    if summarizer and summarizer.graph_shard:
        return summarizer.graph_shard
    if not work or not work.graph_key:
        return None
    stage = GraphStage(work.recipe().graph)
    return Cache(work.stages).store(stage.name, stage.fingerprint()).shard_with(work.graph_key)
