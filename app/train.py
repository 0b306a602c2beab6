"""Training either model on a work folder's shards: its stages, its run, and the trainer."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from standfirst.caption import regions_encoder
from standfirst.data.recipe import Recipe
from standfirst.data.settings.training import TrainSettings
from standfirst.data.store.atomic import locked
from standfirst.data.store.keys import digest
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.egms.training_data import TrainingData, require_summaries
from standfirst.model.m4c.training_data import CaptionData, require_captions
from standfirst.model.training.run_folder import RunFolder
from standfirst.pick import refit
from standfirst.pipeline.plan import Plan
from standfirst.runtime.weights import model_folder, model_identity
from standfirst.summarize import run_summary_stages
from standfirst.workspace import Workspace

if TYPE_CHECKING:
    from standfirst.model.training.task import Task

# A run may resume with other values of these, as it must on other hardware.
_FREE_SETTINGS = {"save_minutes", "activation_checkpointing", "max_tokens", "precision"}


def train_summarizer(
    workspace: Workspace, plan: Plan, recipe: Recipe, restart: bool = False
) -> RunFolder | None:
    """The finished run; None in all processes of `torchrun` but the first."""
    workspace.run(plan, "ingest")
    require_summaries(plan.ingested)  # before its features cost any time
    text_model = model_identity(model_folder(recipe.model.text, "model.text"))
    if recipe.model.images != "none":
        workspace.run(plan, "teacher")
    if "vision" in plan.stores:
        workspace.run(plan, "entities")
        run_summary_stages(plan)
    shards = plan.shards()
    data = TrainingData.of(shards)
    settings = digest(
        text_model,
        recipe.model.model_dump(exclude={"text"}),
        recipe.train.model_dump(exclude=_FREE_SETTINGS),
        recipe.vision.max_images,
    )
    stages = [store.settings for name, store in sorted(plan.stores.items()) if name != "ingest"]

    from standfirst.model.egms.task import SummaryTask

    run = _train(
        workspace,
        (settings, digest(data.identity, stages, plan.graph_key)),
        lambda latest: SummaryTask(shards, data, recipe, latest),
        recipe.train,
        restart,
    )
    for folder, _ in run.best() if run else []:
        refit(replace(plan, recipe=recipe), Checkpoint.open(folder), folder)
    return run


def train_captioner(
    workspace: Workspace, plan: Plan, recipe: Recipe, restart: bool = False
) -> RunFolder | None:
    mixed = [(plan, 1.0), *workspace.mixed_plans(plan)]
    for own, _ in mixed:
        workspace.run(own, "ingest")
        require_captions(own.shards())
    text_model = model_identity(model_folder(recipe.model.text, "model.text"))
    for own, _ in mixed:
        workspace.run(own, "regions")
    data = CaptionData.of([own.shards() for own, _ in mixed], [ratio for _, ratio in mixed])
    settings = digest("caption", text_model, recipe.caption.model_dump(), recipe.train.seed)

    from standfirst.model.m4c.task import CaptionTask, trainer_settings

    return _train(
        workspace,
        (settings, digest(data.identity, plan.stores["regions"].settings)),
        lambda latest: CaptionTask(data, recipe, regions_encoder(plan), latest),
        trainer_settings(recipe),
        restart,
    )


def _train(
    workspace: Workspace,
    identity: tuple[str, str],  # hashes of the settings and of the data
    task: Callable[[Path | None], "Task"],
    settings: TrainSettings,
    restart: bool,
) -> RunFolder | None:
    from standfirst.model.training.processes import process_group, rank, wait_for_all
    from standfirst.model.training.trainer import Trainer

    runs = workspace.work.folder / "runs"
    with process_group():
        first, lock = rank() == 0, runs / f".{identity[0][:8]}"
        with locked(lock, "waiting for another training run") if first else nullcontext():
            if first and restart:
                RunFolder.choose(runs, *identity, restart=True)
            wait_for_all()
            run = RunFolder.choose(runs, *identity, restart=False)
            if not run.best():
                Trainer(task(run.latest()), settings, run).train()
    return run if first else None
