"""Training, decoding and vision on this machine's best device, against the CPU in fp32."""

from copy import deepcopy
from unittest.mock import patch

import gpu_workloads as workloads
import numpy as np
import pytest
import torch
from gpu_workloads import DEVICE, RandomTask, example, train_settings

from standfirst.model.bart.beam_cache import BeamCache, StaticBeamCache
from standfirst.model.bart.beam_search import Search, beam_search
from standfirst.model.bart.frozen import freeze
from standfirst.model.training import trainer as training
from standfirst.model.training.order import Step
from standfirst.model.training.run_folder import RunFolder
from standfirst.pipeline.vision.towers import ImageTower
from standfirst.runtime import attention
from standfirst.runtime.precision import autocast

CPU = torch.device("cpu")
TOLERANCE = {"fp32": 0.005, "bf16": 0.06}  # relative. A GPU's fp32 convolutions use TF32.
ARTICLES, BEAMS, STEPS = 4, 3, 12
in_each_precision = pytest.mark.parametrize("precision", TOLERANCE)


def error(ours, exact):
    return float((ours.cpu().float() - exact).norm() / exact.norm())


@pytest.fixture(scope="module")
def model():
    return workloads.egms()


def one_step(model, precision, device, folder, checkpointing=False):
    """Return a step's loss, and the gradients of BART and of the new layers."""
    task = RandomTask(deepcopy(model))
    task.model.bart.dropout.p = 0  # Devices draw different random numbers.
    task.model.bart.activation_checkpointing = checkpointing
    with patch.object(training, "best_device", lambda: device):
        trainer = training.Trainer(task, train_settings(precision), RunFolder(folder))
    indices = np.arange(ARTICLES)
    with trainer.curves:
        loss = trainer.step(Step("tuning", indices, 1, False), task.examples("train", indices))
    return loss, [
        torch.cat([weight.grad.to_dense().flatten().cpu() for weight in part.parameters()])
        for part in (task.model.bart, task.model.guidance)
    ]


@pytest.fixture(scope="module")
def exact_step(model, tmp_path_factory):
    return one_step(model, "fp32", CPU, tmp_path_factory.mktemp("run"))


@pytest.mark.parametrize(
    ("precision", "checkpointing"), [("fp32", True), ("bf16", False), ("bf16", True)]
)
def test_a_training_step_has_the_cpus_loss_and_gradients(
    model, exact_step, precision, checkpointing, tmp_path
):
    loss, gradients = one_step(model, precision, DEVICE, tmp_path, checkpointing)
    assert loss == pytest.approx(exact_step[0], rel=TOLERANCE[precision] / 5)
    for ours, exact in zip(gradients, exact_step[1], strict=True):
        assert error(ours, exact) < 3 * TOLERANCE[precision]


def test_a_whole_run_learns_and_saves(model, tmp_path):
    run = RunFolder(tmp_path)
    training.Trainer(RandomTask(deepcopy(model)), train_settings("auto"), run).train()
    (_, before), (_, after) = run.history().validations
    assert after < before and run.best() == [(run.folder(5), after)]


@pytest.mark.skipif(not workloads.FULL, reason="needs a GPU")
def test_the_gpu_has_variable_length_attention():
    is_ampere_or_later = torch.cuda.get_device_capability(DEVICE) >= (8, 0)
    assert attention._has_varlen(DEVICE, 64) == is_ampere_or_later


def decode(model, precision, device, cache_kind):
    """Return the logits along fixed beams, which trade places, and what a search finds."""
    model = deepcopy(model).to(device)
    freeze(model.bart, precision)
    rng, logits, live = np.random.default_rng(0), [], ARTICLES
    with torch.inference_mode(), autocast(precision, device):
        encoded = model.encode([example(number) for number in range(ARTICLES)], "both")
        sources = [article.source for article in encoded]
        cache = cache_kind(model.bart, sources, BEAMS, STEPS)
        for step in range(STEPS):
            if step == STEPS // 2:
                cache.keep([0, 2])
                live = 2
            tokens, parents = (
                torch.tensor(rng.integers(high, size=(live, BEAMS)), device=device)
                for high in (workloads.VOCABULARY, BEAMS)
            )
            logits.append(cache.step(tokens, parents).cpu().clone())
        search = Search(BEAMS, STEPS, 2.0, 3)
        found = beam_search(model.bart, sources, [STEPS] * ARTICLES, search, cache_kind)
    return torch.cat(logits), found


@torch.inference_mode()
def likelihood(model, found):
    """Return the mean log-probability, on the CPU, of the tokens that the search chose."""
    encoded = model.encode([example(number) for number in range(ARTICLES)], "both")
    chosen = [tokens[1:-1] for tokens in found]
    return -float(model.summary_loss(encoded, chosen)) / sum(len(tokens) - 1 for tokens in chosen)


@pytest.fixture(scope="module")
def exact_decoding(model):
    return decode(model, "fp32", CPU, BeamCache)


@in_each_precision
def test_decoding_has_the_cpus_logits_and_finds_as_likely_summaries(
    model, exact_decoding, precision
):
    logits, found = decode(model, precision, DEVICE, StaticBeamCache)
    exact_logits, exact_found = exact_decoding
    assert error(logits, exact_logits) < TOLERANCE[precision]
    # Random weights have near ties, which the last bits decide.
    expected = likelihood(model, exact_found)
    assert likelihood(model, found) == pytest.approx(expected, rel=TOLERANCE[precision] / 3)


@pytest.fixture(scope="module", params=["siglip", "blip-2"])
def encoder(request, tmp_path_factory):
    """A model's folder, and transformers' tokens on the CPU."""
    folder = tmp_path_factory.mktemp("encoder")
    model = workloads.save_encoder(request.param, folder)
    with torch.inference_mode():
        return folder, workloads.transformers_tokens(model, workloads.pixels(4))


@in_each_precision
def test_visual_tokens_are_those_of_transformers_on_the_cpu(encoder, precision):
    folder, exact = encoder
    tower = ImageTower(folder, precision, 2)
    tokens, _ = tower(list(workloads.pixels(4)))
    assert tower.device == DEVICE
    assert error(tokens[:, : exact.shape[1]], exact) < TOLERANCE[precision]
