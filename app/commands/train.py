"""`standfirst train`: train EGMS on the work folder's shards, or resume."""

from argparse import Namespace
from contextlib import nullcontext

from standfirst.data.durable import locked
from standfirst.data.keys import digest
from standfirst.data.recipe import Recipe
from standfirst.data.weights import model_folder, model_identity
from standfirst.display import print_json, print_text
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.training.run_folder import RunFolder
from standfirst.model.training_data import TrainingData
from standfirst.pipeline.plan import Plan
from standfirst.project import Project

# A run may resume with other values of these, as it must on other hardware.
_FREE_SETTINGS = {"save_minutes", "activation_checkpointing", "max_tokens", "precision"}


def main(args: Namespace) -> None:
    project = Project.from_arguments(args)
    plan = project.plan()
    if not (run := train(project, plan, plan.recipe, args.restart)):
        return
    project.work.run = str(run.path.relative_to(project.work.folder))
    project.work.remember("run")
    checkpoint, loss = run.best()[0]
    tuned = Checkpoint.open(checkpoint).card.tuned
    if args.json:
        print_json({"checkpoint": checkpoint, "validation_loss": loss, "tuned": tuned})
    else:
        print_text(f"checkpoint: {checkpoint}\nvalidation loss: {loss:.4f}")
        if not tuned:
            print_text("tuning did not beat the starting model, so the checkpoint is that model")


def train(project: Project, plan: Plan, recipe: Recipe, restart: bool = False) -> RunFolder | None:
    """The finished run; None in all processes of `torchrun` but the first."""
    project.run(plan, "ingest")
    TrainingData.of(plan.shards())  # A corpus that cannot train fails before its features are made.
    text_model = model_identity(model_folder(recipe.model.text, "model.text"))
    if recipe.model.images != "none":
        project.run(plan, "features")
    if "vision" in plan.stores:
        project.run(plan, "entities")
    shards = plan.shards()
    data = TrainingData.of(shards)
    settings = digest(
        text_model,
        recipe.model.model_dump(exclude={"text"}),
        recipe.train.model_dump(exclude=_FREE_SETTINGS),
        recipe.vision.max_images,
    )
    stages = [store.settings for name, store in sorted(plan.stores.items()) if name != "ingest"]
    runs, inputs = project.work.folder / "runs", digest(data.identity, stages, plan.graph_key)

    from standfirst.model.summary_task import SummaryTask
    from standfirst.model.training.processes import process_group, rank, wait_for_all
    from standfirst.model.training.trainer import Trainer

    with process_group():
        first = rank() == 0
        with (
            locked(runs / f".{settings[:8]}", "waiting for another training run")
            if first
            else nullcontext()
        ):
            if first and restart:
                RunFolder.choose(runs, settings, inputs, restart=True)
            wait_for_all()
            run = RunFolder.choose(runs, settings, inputs, restart=False)
            if not run.best():
                Trainer(SummaryTask(shards, data, recipe, run.latest()), recipe.train, run).train()
    return run if first else None
