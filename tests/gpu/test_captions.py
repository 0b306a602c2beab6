"""The exported SmolVLM on this machine's best device, against transformers on the CPU in fp32."""

import gpu_captioner as workload
import numpy as np
import pytest
import torch
from gpu_workloads import DEVICE

from standfirst.model.alt_text.search import Extension
from standfirst.model.alt_text.smolvlm.cache import StaticAnswerCache
from standfirst.model.alt_text.smolvlm.export import export
from standfirst.model.alt_text.smolvlm.model import SmolVLM
from standfirst.model.alt_text.vision_language import chat_prompt

TOLERANCE = {"fp32": 0.005, "bf16": 0.06}  # relative
QUESTIONS = [workload.question(length) for length in (9, 3)]  # one for each image
BEAMS, STEPS = 3, 6


@pytest.fixture(scope="module")
def original():
    return workload.network(), workload.processor()


@pytest.fixture(scope="module", params=TOLERANCE)
def precision(request):
    return request.param


@pytest.fixture(scope="module")
def model(original, precision):
    model = SmolVLM(export(*original, precision), precision, DEVICE)
    model.cache_kind = StaticAnswerCache
    return model


@torch.inference_mode()
def exact(original, image, answer):
    """Return the log-probabilities before each token of an image's answer, and after the last."""
    network, processor = original
    text = chat_prompt(processor, QUESTIONS[image]) + "".join(f" w{token}" for token in answer)
    inputs = processor(text=text, images=[workload.tiles(2)[image]], return_tensors="pt")
    return network(**inputs).logits[0, -len(answer) - 1 :].log_softmax(1)


@torch.inference_mode()
def test_beams_that_trade_places_have_the_cpus_probabilities(original, model, precision):
    prompts = [model.encode(model.prompt(question)) for question in QUESTIONS]
    seen, questions = model.see(workload.tiles(2)), [tokens[:-1] for tokens in prompts]
    cache = StaticAnswerCache(model.language, model.language, seen, questions, BEAMS, STEPS)
    cache.step([Extension(image, 0, 0, tokens[-1]) for image, tokens in enumerate(prompts)])
    rng, answers = np.random.default_rng(0), [[[]], [[]]]
    for _ in range(STEPS - 1):
        extensions = [
            Extension(image, beam, int(rng.integers(len(beams))), int(rng.integers(5, 200)))
            for image, beams in enumerate(answers)
            for beam in range(BEAMS - image)
        ]
        earlier, answers = answers, [[], []]
        for image, _, parent, token in extensions:
            answers[image].append([*earlier[image][parent], token])
        following = cache.step(extensions).cpu()
    for image, ours in enumerate(following[[BEAMS - 1, -1]]):  # each image's last beam
        expected = exact(original, image, answers[image][-1])[-1]
        assert (ours - expected).norm() < TOLERANCE[precision] * (expected - expected.mean()).norm()


def test_a_greedy_answer_takes_the_cpus_likeliest_words(original, model, precision):
    seen, prompts = model.see(workload.tiles(2)), list(map(model.prompt, QUESTIONS))
    answers = model.answers(seen, prompts, ["", ""], workload.Endless(), 1, STEPS)
    for image, answer in enumerate(answers):
        tokens = model.encode(answer)
        expected = exact(original, image, tokens)[:-1]
        # Random weights have near ties, which the last bits decide.
        behind = expected[:, 5:].amax(1) - expected[range(STEPS), tokens]
        assert behind.max() <= 3 * TOLERANCE[precision] * expected.std()
