import json
import os
import shutil
import signal
import socket
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch
from builders import ARTICLES, write_jsonl, write_msmo_article
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from standfirst.data.errors import StandfirstError
from standfirst.data.store.work_folder import WorkFolder
from standfirst.model.egms.network import selection_loss
from standfirst.model.egms.task import SummaryTask
from standfirst.model.egms.training_data import TrainingData
from standfirst.model.training.order import Step, plan_steps
from standfirst.model.training.run_folder import RunFolder
from standfirst.model.training.trainer import Trainer
from standfirst.workspace import Workspace

EXACT = "train.dropout=0", "train.precision=fp32"  # bf16 is the default where the CPU has it.
# Runs the command line, and kills it in the middle of a given save.
DIE_WHILE_SAVING = """
import os, signal, sys
from standfirst.cli.main import main
from standfirst.model.training.optimizer import Optimizer
saves, save = iter(range(1, 999)), Optimizer.save
def dying(self, path):
    save(self, path)
    if next(saves) == int(sys.argv[1]):
        os.truncate(path, 100)
        os.kill(os.getpid(), signal.SIGKILL)
Optimizer.save = dying
main(sys.argv[2:])
"""


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def options(msmo, tiny, cache):
    return ["--corpus", msmo, "--recipe", tiny, "--cache", cache, "--json"]


@pytest.fixture
def trainer(msmo, tiny, cache, tmp_path):
    def make(*settings):
        workspace = Workspace(
            WorkFolder.open(tmp_path, str(msmo), None, str(cache), str(tiny), settings)
        )
        pipeline = workspace.pipeline()
        workspace.run(pipeline, "entities", "features")
        shards = pipeline.upstream.shards()
        task = SummaryTask(shards, TrainingData.of(shards), pipeline.plan.recipe, None)
        return Trainer(task, pipeline.plan.recipe.train, RunFolder(tmp_path / "run"))

    return make


def take_step(trainer, phase):
    task = trainer.task
    step = plan_steps(task.data.subsets, [phase], trainer.settings)[0]
    before = {name: value.clone() for name, value in task.model.state_dict().items()}
    loss = trainer.step(step, task.examples("train", np.arange(8)))
    return loss, {name: value - before[name] for name, value in task.model.state_dict().items()}


def weights(result):
    folder = Path(result["checkpoint"])
    return load_file(folder / "text/model.safetensors") | load_file(folder / "guidance.safetensors")


def test_modal_matching_changes_only_the_image_projection_and_cls(trainer):
    _, changes = take_step(trainer(), "matching")
    changed = {name for name, change in changes.items() if change.any()}
    assert changed == {"guidance.images.projection.weight", "guidance.images.cls"}


def test_tuning_changes_all_weights_but_the_vectors_of_unseen_entities(trainer):
    made = trainer()
    _, changes = take_step(made, "tuning")
    still = {name for name, _ in made.task.model.named_parameters() if not changes[name].any()}
    assert all(
        name.endswith(("k_proj.bias", "scorer.layers.2.bias")) for name in still
    )  # softmax ignores them
    seen = {
        e
        for example in made.task.examples("train", np.arange(8))
        for e in example.entities
        if e >= 0
    }
    moved = changes["guidance.entities.table.weight"].any(1)
    assert set(moved.nonzero().flatten().tolist()) == seen and not moved.all()
    table = made.task.model.guidance.entities.table.weight
    np.testing.assert_array_equal(table[~moved].detach(), made.task.shards.graph.vectors[~moved])


def test_equation_16_is_a_mean_over_tokens_plus_alpha_times_a_mean_over_articles(trainer):
    made = trainer(*EXACT, "train.alpha=3")
    model, examples = made.task.model, made.task.examples("train", np.arange(8))
    with torch.no_grad():
        encoded = model.encode(examples, "both")
        summary = model.summary_loss(encoded, [e.target for e in examples]) / sum(
            len(e.target)
            for e in examples  # This BART forces no <s>.
        )
        pairs = [
            (a.scores, torch.tensor(e.teacher))
            for a, e in zip(encoded, examples, strict=True)
            if e.teacher
        ]
        selection = np.mean([selection_loss(*pair, 10, "teacher-student") for pair in pairs])
    assert take_step(made, "tuning")[0] == pytest.approx(float(summary) + 3 * selection, rel=1e-5)


@pytest.mark.parametrize("setting", ["train.max_tokens=1", "train.activation_checkpointing=true"])
def test_saving_memory_leaves_the_gradients_as_they_are(trainer, setting):
    gradients = []
    for made in trainer(*EXACT), trainer(*EXACT, setting):
        take_step(made, "tuning")
        gradients.append([p.grad.to_dense() for p in made.task.model.parameters()])
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


def test_mixed_precision_follows_fp32(trainer):
    losses = [
        take_step(trainer("train.dropout=0", f"train.precision={p}"), "tuning")[0]
        for p in ("fp32", "bf16")
    ]
    assert losses[0] != losses[1] and losses[0] == pytest.approx(losses[1], rel=0.02)


def test_training_stops_before_a_non_finite_update(cli, options):
    outcome = cli(
        "train", *options, "--set", "train.learning_rate=1e30", "--set", "train.save_minutes=1e-9"
    )
    assert "training stopped before that update" in outcome.error
    saved = load_file(max(Path("work/runs").glob("*/step-*")) / "text/model.safetensors")
    assert all(value.isfinite().all() for value in saved.values())


def test_the_starting_model_wins_when_tuning_does_harm(cli, options):
    result = cli(
        "train", *options, "--set", "train.learning_rate=3", "--set", "train.epochs=1"
    ).json
    assert not result["tuned"]
    new = ["--json", write_jsonl("new.jsonl", ARTICLES[7:8])]
    from_checkpoint = cli("summarize", "--checkpoint", result["checkpoint"], *new).json
    assert from_checkpoint["summary"] == cli("summarize", "--work", "work", *new).json["summary"]


def test_a_run_killed_during_saves_ends_where_one_left_alone_does(cli, spawn, options):
    alone = cli("train", *options, "--work", "alone").json
    for save in 2, 4:  # After the first step, and then three steps on.
        killed = spawn(
            save,
            "train",
            *options,
            "--set",
            "train.save_minutes=1e-9",
            before=["-c", DIE_WHILE_SAVING],
        )
        assert killed.wait() == -signal.SIGKILL
    resumed = cli("train", "--json")
    assert "after step 3" in resumed.err
    assert resumed.json["validation_loss"] == alone["validation_loss"]
    torch.testing.assert_close(weights(resumed.json), weights(alone), atol=0, rtol=0)
    assert not list(Path("work/runs").glob("*/.unfinished*"))


def test_an_interrupted_run_refuses_other_data(cli, options, msmo):
    options[1] = shutil.copytree(msmo, "corpus")
    options += ["--set", "train.learning_rate=1e30"]
    assert cli("train", *options).status == 1
    write_msmo_article(Path("corpus/data1"), "new")
    assert "--restart" in cli("train", *options).error
    assert "training stopped" in cli("train", *options, "--restart").error


def test_two_processes_match_one(cli, spawn, options):
    for setting in *EXACT, "train.batch_size=11":  # One process gets none of the last batch.
        options += ["--set", setting]
    one = cli("train", *options, "--work", "one").json
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    torchrun = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--master-addr",
        "127.0.0.1",
    ]
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    out, err = spawn(
        "train",
        *options,
        before=[*torchrun, "--master-port", port, "-m", "standfirst"],
        env=loopback,
    ).communicate()
    assert out, err
    assert json.loads(out)["validation_loss"] == pytest.approx(one["validation_loss"], rel=1e-5)


def test_only_the_best_and_the_latest_stay_on_disk_with_their_curves(cli, options):
    result = cli("train", *options, "--set", "train.min_subset=1", "--set", "train.keep=3").json
    run = Path(result["checkpoint"]).parent
    history = RunFolder(run).history()
    best = sorted(history.validations, key=lambda validation: validation[1])[:3]
    assert len(history.validations) == 1 + 2 * 4
    assert {int(p.name[5:]) for p in run.glob("step-*")} == {
        history.step,
        *(step for step, _ in best),
    }
    assert result["validation_loss"] == best[0][1] < history.validations[0][1]
    curves = EventAccumulator(str(run / "curves")).Reload()
    assert [event.step for event in curves.Scalars("train/loss")] == list(
        range(1, history.step + 1)
    )
    assert {path.suffix for path in run.glob("step-*/**/*") if path.is_file()} == {
        ".json",
        ".safetensors",
        ".arrow",
    }


def test_a_corpus_with_no_images_and_no_validation_split_trains(cli, tiny):
    rows = [
        {"text": a["text"][:99], "summary": a["summary"][:30], "split": "train"}
        for a in ARTICLES[:6]
    ]
    result = cli("train", "--corpus", write_jsonl("c.jsonl", rows), "--recipe", tiny, "--json").json
    assert result["tuned"] and not Path(result["checkpoint"], "guidance.safetensors").exists()


def test_a_corpus_with_no_summaries_cannot_train(cli, tiny):
    corpus = write_jsonl("c.jsonl", [{"text": "Only text."}])
    assert "a text and a summary" in cli("train", "--corpus", corpus, "--recipe", tiny).error


def test_tensorboard_shows_the_rates_that_adam_used(trainer, tmp_path):
    made = trainer("train.learning_rate=2e-5", "train.new_learning_rate=4e-3")
    examples = made.task.examples("train", np.arange(4))
    with made.curves:
        made.step(Step("matching", np.arange(4), 0.5, False), examples)
        made.step(Step("tuning", np.arange(4), 0.25, False), examples)
    curves = EventAccumulator(str(tmp_path / "run/curves")).Reload()
    pretrained, new = (
        {event.step: event.value for event in curves.Scalars(f"train/{name}")}
        for name in ("learning_rate", "new_learning_rate")
    )
    assert pretrained == pytest.approx({2: 5e-6}) and new == pytest.approx({1: 2e-3, 2: 1e-3})


def fills_the_gpu(made, monkeypatch, most):
    """Makes each group of more than so many examples run out of memory, but for the first."""
    real, calls = made.task.losses, count()

    def losses(examples, phase):
        if len(examples) > most and next(calls):
            raise torch.OutOfMemoryError("CUDA out of memory")
        return real(examples, phase)

    monkeypatch.setattr(made.task, "losses", losses)
    return made


def test_a_full_gpu_makes_the_groups_smaller_and_leaves_the_step_as_it_is(trainer, monkeypatch):
    roomy, tight = trainer(*EXACT), trainer(*EXACT, "train.max_tokens=800")
    losses = [
        take_step(made, "tuning")[0] for made in (roomy, fills_the_gpu(tight, monkeypatch, 1))
    ]
    assert tight.max_tokens < 800 and losses[0] == pytest.approx(losses[1])
    gradients = ([p.grad.to_dense() for p in m.task.model.parameters()] for m in (roomy, tight))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


def test_a_gpu_too_small_for_one_article_names_the_setting(trainer, monkeypatch):
    with pytest.raises(StandfirstError, match=r"train\.activation_checkpointing"):
        fills_the_gpu(trainer("train.start_competes=false"), monkeypatch, 0).train()
