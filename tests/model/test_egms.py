"""Each equation of the paper against a direct NumPy version, with transformers' BART between."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from builders import tiny_bart
from hypothesis import given
from hypothesis import strategies as st
from transformers.modeling_outputs import BaseModelOutput

from standfirst.data.relevance import ImageRelevance
from standfirst.model.bart.network import Bart
from standfirst.model.egms.examples import SEPARATOR, Example
from standfirst.model.egms.network import EGMS, EGMSLayers, TokenShapes, selection_loss

TOKENS, FEATURES, MAX_IMAGES = 3, 6, 4
IMAGE_START = 1024 - MAX_IMAGES * (TOKENS + 1)


@pytest.fixture(scope="module")
def model():
    bart = Bart(tiny_bart(std=0.3))
    guidance = EGMSLayers(TokenShapes((TOKENS, FEATURES)), torch.randn(20, 5), 32)
    return EGMS(bart, guidance, MAX_IMAGES).eval().requires_grad_(False)


def example(seed, images=3, entities=(SEPARATOR, 4, 7, SEPARATOR, 4)):
    rng = np.random.default_rng(seed)
    return Example(
        text=[0, *rng.integers(4, 500, rng.integers(3, 30)).tolist(), 2],
        entities=list(entities),
        images=rng.normal(size=(images, TOKENS, FEATURES)).astype(np.float16),
        target=[0, *rng.integers(4, 500, rng.integers(1, 9)).tolist(), 2],
        teacher=rng.normal(0, 10, images).tolist(),
    )


class Paper:
    """Section 4, written out for one article."""

    def __init__(self, model, article):
        self.hf = model.bart.pretrained
        self.w = w = {name: p.numpy() for name, p in model.guidance.named_parameters()}
        e_t = self.hf.model.shared.weight.numpy()[article.text]
        e_v = np.concatenate(  # Eq. 2
            [
                np.vstack([w["images.cls"], v @ w["images.projection.weight"].T])
                + w["images.intra_positions"]
                for v in article.images.astype(np.float32)
            ]
        )
        k = [
            w["entities.cls"] if e == SEPARATOR else w["entities.table.weight"][e]
            for e in article.entities
        ]
        e_e = np.array(k) @ w["entities.projection.weight"].T  # Eq. 3
        self.h_text, self.h_v_ti = self.encoder(e_t, e_v)
        h_entities, self.h_v_ei = self.encoder(e_e, e_v)
        h_te = np.concatenate([self.h_text.mean(0), h_entities.mean(0)])  # Eq. 4
        self.w_te = 1 / (1 + np.exp(-self.perceptron("gate", h_te)))  # Eq. 5

    def encoder(self, words, images):
        """transformers adds positions 0, 1, 2, ...; swap those of the images for their own."""
        table = self.hf.model.encoder.embed_positions.weight.numpy()[2:]
        moved = images + table[IMAGE_START:][: len(images)] - table[len(words) :][: len(images)]
        inputs = torch.from_numpy(np.vstack([words, moved]))[None]
        return np.split(self.hf.model.encoder(inputs_embeds=inputs)[0][0].numpy(), [len(words)])

    def perceptron(self, name, x):
        w1, b1, w2, b2 = (
            self.w[f"{name}.layers.{n}.{p}"] for n in (0, 2) for p in ("weight", "bias")
        )
        return np.maximum(x @ w1.T + b1, 0) @ w2.T + b2

    def source(self, weight):  # Eq. 6 and 7
        return np.vstack([self.h_text, weight * self.h_v_ti + (1 - weight) * self.h_v_ei])

    def scores(self, weight):  # Eq. 9 and 10
        g_ti = self.perceptron("text_scorer", self.h_v_ti[:: TOKENS + 1])
        g_ei = self.perceptron("entity_scorer", self.h_v_ei[:: TOKENS + 1])
        return (weight * g_ti + (1 - weight) * g_ei)[:, 0]

    def summary_loss(self, weight, target):  # Eq. 8
        source = BaseModelOutput(torch.from_numpy(self.source(weight))[None])
        logits = self.hf(encoder_outputs=source, labels=torch.tensor([target])).logits[0].numpy()
        log_p = logits - np.log(np.exp(logits).sum(1, keepdims=True))
        return -sum(log_p[j, target[j]] for j in range(1, len(target)))


@pytest.mark.parametrize(
    ("use", "weight"), [("both", None), ("text-image", 1), ("entity-image", 0)]
)
def test_equations_2_to_10(model, use, weight):
    article = example(0)
    paper = Paper(model, article)
    weight = paper.w_te if weight is None else weight
    (encoded,) = model.encode([article], use)
    np.testing.assert_allclose(encoded.source, paper.source(weight), atol=1e-4)
    np.testing.assert_allclose(encoded.scores, paper.scores(weight), atol=1e-4)
    loss = model.summary_loss([encoded], [article.target])
    assert float(loss) == pytest.approx(paper.summary_loss(weight, article.target), rel=1e-4)


@pytest.mark.parametrize("direction", ["student-teacher", "teacher-student"])
def test_equations_12_to_14(direction):
    student, teacher, tau = np.array([3.0, -8, 12]), np.array([20.0, 1, -5]), 10
    p, q = (np.exp(x / tau) / np.exp(x / tau).sum() for x in (student, teacher))
    expected = (
        -(p * np.log(q / p)).sum() if direction == "student-teacher" else -(q * np.log(p / q)).sum()
    )
    loss = selection_loss(torch.tensor(student), torch.tensor(teacher), tau, direction)
    assert float(loss) == pytest.approx(expected)


def test_with_no_image_and_no_entity_the_logits_are_barts(model):
    article = example(1, images=0, entities=[])
    ours = model.target_logits(model.encode([article], "both"), [article.target])
    theirs = model.bart.pretrained(
        torch.tensor([article.text]), labels=torch.tensor([article.target])
    )
    torch.testing.assert_close(ours, theirs.logits[0, 1:], atol=1e-4, rtol=0)


def test_entities_reach_the_scores_and_an_article_needs_none(model):
    article = example(2)
    with_entities, without = model.encode([article, replace(article, entities=[SEPARATOR])], "both")
    assert without.scores.isfinite().all()
    assert not torch.allclose(with_entities.scores, without.scores)


@given(
    image_counts=st.lists(st.integers(0, MAX_IMAGES), min_size=2, max_size=5),
    seed=st.integers(0, 99),
)
def test_an_articles_result_is_independent_of_its_batch(model, image_counts, seed):
    batch = [example(seed + at, images) for at, images in enumerate(image_counts)]
    together = model.encode(batch, "both")
    alone = [model.encode([article], "both")[0] for article in batch]
    for left, right in zip(together, alone, strict=True):
        torch.testing.assert_close(left.scores, right.scores, atol=1e-4, rtol=0)
    targets = [article.target for article in batch]
    separately = [model.target_logits([one], [t]) for one, t in zip(alone, targets, strict=True)]
    torch.testing.assert_close(
        model.target_logits(together, targets), torch.cat(separately), atol=1e-3, rtol=0
    )


def test_what_is_seen_in_an_image_enters_only_the_entity_image_encoder(model):
    plain = example(0)
    seen = replace(
        plain,
        relevances=[
            ImageRelevance([], 0),
            ImageRelevance([3, 9], 0.5),
            ImageRelevance([], 0),
        ],
    )

    def scores(article, use):
        return model.encode([article], use)[0].scores

    assert torch.equal(scores(seen, "text-image"), scores(plain, "text-image"))
    assert (scores(seen, "entity-image") - scores(plain, "entity-image")).abs().argmax() == 1
