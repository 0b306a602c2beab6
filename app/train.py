"""Training any model on a work folder's shards: its stages, its run, and the trainer."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from standfirst.caption import alt_text
from standfirst.data.detections import SOURCES
from standfirst.data.errors import StandfirstError
from standfirst.data.recipe import Recipe
from standfirst.data.settings.training import TrainSettings
from standfirst.data.store.atomic import locked
from standfirst.data.store.keys import digest
from standfirst.model.caption_data import CaptionData, require_captions
from standfirst.model.captioners import pretrained_folder
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.egms.training_data import TrainingData, require_summaries
from standfirst.model.summarizers import require_bart
from standfirst.model.training.run_folder import RunFolder
from standfirst.pick import refit
from standfirst.pipeline.planner import Pipeline
from standfirst.pipeline.upstream import Upstream
from standfirst.runtime.weights import model_folder, model_identity
from standfirst.workspace import Workspace

if TYPE_CHECKING:
    from standfirst.model.training.task import Task

# A run may resume with other values of these, as it must on other hardware.
_FREE_SETTINGS = {"save_minutes", "activation_checkpointing", "max_tokens", "precision"}
_CPU_TOKENS = 1024


def train_summarizer(
    workspace: Workspace, recipe: Recipe, restart: bool = False
) -> RunFolder | None:
    """Train EGMS, or resume. Return the run, or None in all processes but the first."""
    pipeline = workspace.pipeline(recipe)
    require_bart(recipe)
    workspace.run(pipeline, "ingest")
    require_summaries(pipeline.upstream.corpus)  # before its features cost any time
    text_model = _text_model(workspace, pipeline)
    if recipe.model.images != "none":
        workspace.run(pipeline, "teacher")
    if "vision" in pipeline.upstream.stores:
        workspace.run(pipeline, *_feature_stages(pipeline), *recipe.model.token_stages())
    upstream = pipeline.upstream
    _require_tokens(upstream)
    shards = upstream.shards()
    learns_gold = recipe.train.gold_share > 0 and recipe.model.images != "none"
    data = TrainingData.of(shards, learns_gold)
    unused = set() if learns_gold else {"gold_share"}
    settings = digest(
        text_model,
        recipe.model.model_dump(exclude={"text", "tokens"}),  # Those are among `stages`.
        recipe.train.model_dump(exclude=_FREE_SETTINGS | unused),
        recipe.vision.max_images,
    )
    stages = [store.settings for name, store in sorted(upstream.stores.items()) if name != "ingest"]
    graph_key = upstream.built_graph[0] if upstream.built_graph else workspace.work.graph_key

    def task(latest: Path | None) -> "Task":
        from standfirst.model.egms.task import SummaryTask

        return SummaryTask(shards, data, recipe, latest)

    identity = settings, digest(data.identity, stages, graph_key)
    run = _train(workspace, identity, task, _summary_trainer(recipe), restart)
    for folder, _ in run.best() if run else []:
        fitting = replace(workspace, settings={}).model_pipeline(Checkpoint.open(folder))
        fitting.run("ingest")
        refit(fitting, folder)
    return run


def train_captioner(
    workspace: Workspace, recipe: Recipe, restart: bool = False
) -> RunFolder | None:
    """Train `caption.model`, or resume. Return the run, or None in all processes but the first."""
    main = workspace.pipeline(recipe)
    pipelines, ratios = zip((main, 1.0), *workspace.mixed_pipelines(recipe), strict=True)
    for pipeline in pipelines:
        workspace.run(pipeline, "ingest")
        require_captions(pipeline.upstream.shards())
    train = _train_lora if recipe.caption.model == "lora" else _train_m4c
    return train(workspace, pipelines, ratios, restart)


def _train_m4c(
    workspace: Workspace, pipelines: Sequence[Pipeline], ratios: Sequence[float], restart: bool
) -> RunFolder | None:
    recipe = pipelines[0].plan.recipe
    text_model = _text_model(workspace, pipelines[0])
    for pipeline in pipelines:
        workspace.run(pipeline, "regions")
    data = CaptionData.of([each.upstream.shards() for each in pipelines], ratios, recipe.caption)
    regions = pipelines[0].upstream.stores["regions"].settings
    settings = digest("caption", text_model, recipe.caption.of_training(), recipe.train.seed)

    def task(latest: Path | None) -> "Task":
        from standfirst.model.m4c.task import CaptionTask

        return CaptionTask(data, recipe, _encoder(regions), latest)

    trainer = _caption_trainer(recipe, start_competes=False, max_tokens=4 * recipe.train.max_tokens)
    return _train(workspace, (settings, digest(data.identity, regions)), task, trainer, restart)


def _train_lora(
    workspace: Workspace, pipelines: Sequence[Pipeline], ratios: Sequence[float], restart: bool
) -> RunFolder | None:
    recipe = pipelines[0].plan.recipe
    with workspace.remembering(pipelines[0]):
        folder = pretrained_folder(recipe.caption.pretrained)
    corpora = [pipeline.upstream.shards() for pipeline in pipelines]
    data = CaptionData.of(corpora, ratios, recipe.caption, usable=alt_text)
    settings = digest(model_identity(folder), recipe.caption.of_training(), recipe.train.seed)

    def task(latest: Path | None) -> "Task":
        from standfirst.model.alt_text.task import LoraTask

        return LoraTask(data, recipe, folder, latest)

    trainer = _caption_trainer(recipe, max_tokens=max(1, recipe.train.max_tokens // 8))
    return _train(workspace, (settings, data.identity), task, trainer, restart)


def _summary_trainer(recipe: Recipe) -> TrainSettings:
    """Return the trainer's settings. On a CPU, large groups of articles only cost memory."""
    from standfirst.runtime.devices import best_device

    if best_device().type != "cpu":
        return recipe.train
    return recipe.train.model_copy(update={"max_tokens": min(recipe.train.max_tokens, _CPU_TOKENS)})


def _caption_trainer(recipe: Recipe, **changes: Any) -> TrainSettings:
    """Return the trainer's settings, with the captioner's rate and clipping."""
    rates = {"new_learning_rate": recipe.caption.learning_rate, "clip": recipe.caption.clip}
    return recipe.train.model_copy(update=rates | {"keep": 1} | changes)


def _feature_stages(pipeline: Pipeline) -> list[str]:
    """List the stages that training reads."""
    joined = [*SOURCES, "image_link"] if pipeline.plan.recipe.model.join else []
    return pipeline.wanted(["teacher", "link", *joined])


def _text_model(workspace: Workspace, pipeline: Pipeline) -> str:
    """Fetch the text model, and return its identity. One that cannot be had is not remembered."""
    with workspace.remembering(pipeline):
        return model_identity(model_folder(pipeline.plan.recipe.model.text, "model.text"))


def _require_tokens(upstream: Upstream) -> None:
    """Refuse a stage in `model.tokens` that EGMS would not read, or could not."""
    for name in upstream.plan.recipe.model.token_stages():
        if upstream.plan.recipe.model.images == "none":
            return
        if not len(rows := upstream.rows(name)):
            raise StandfirstError(f"model.tokens: {name} has no rows, or the corpus no images")
        try:
            rows.shape("tokens")
        except (KeyError, AttributeError):
            raise StandfirstError(
                f"model.tokens: {name} needs a column `tokens` of the shape [tokens, width]"
            ) from None


def _encoder(regions: dict[str, Any]) -> dict[str, Any]:
    """Keep what a captioner's features depend on. Precision and the teacher may change freely."""
    names = "regions.engine", "regions.weights", "vision.model", "vision.grid"
    return {name: value for name, value in regions.items() if name in names}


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
