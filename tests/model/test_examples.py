from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from standfirst.data.recipe import load_recipe
from standfirst.data.records import Article, Labels
from standfirst.data.samples import LabelledSample, Sample
from standfirst.data.settings.training import TrainSettings
from standfirst.data.text import sentence_spans
from standfirst.model.bart.word_tokens import WordTokens
from standfirst.model.batching import within_budget
from standfirst.model.egms.examples import SEPARATOR, Example, entity_sequence, with_gold_images
from standfirst.model.egms.network import TokenShapes
from standfirst.model.egms.text_model import TextModel
from standfirst.model.training.order import plan_steps
from standfirst.runtime.weights import load_tokenizer, model_folder


def sample(text, title="", mentions=(), tokens=()):
    article = Article("", "", title, text, sentence_spans(text), "", [], [], [])
    found = [{"sentence": at, "entity": entity, "label": label} for at, entity, label in mentions]
    return Sample(article, list(range(len(tokens))), list(tokens), {}, found)


@pytest.fixture
def paper(models):
    import torch

    recipe = load_recipe("paper").changed(f"model.text={models / 'bart'}")
    model = TextModel.pretrained(recipe)
    model.add_guidance(TokenShapes((32, 4)), torch.zeros(5, 3), recipe)
    return model.example_maker(recipe.model)


def test_the_papers_text_is_lower_cased_with_marks_between_sentences(paper):
    (made,) = paper.with_targets(
        [
            LabelledSample(
                sample("One went. Two came.", "A Title"),
                Labels("train", None, "First point\nSecond point", []),
            )
        ]
    )
    decode = lambda ids: paper.tokenizer.decode(ids, skip_special_tokens=False)  # noqa: E731
    assert decode(made.text) == "<s>a title.</s><s>one went.</s><s>two came.</s>"
    assert decode(made.target) == "first point. second point.</s>"  # This BART forces no <s>.


def test_the_papers_images_leave_760_positions_and_without_any_the_text_has_all(paper):
    long = "Words and words. " * 2000
    pictured, plain = paper([sample(long, tokens=[np.zeros((32, 4))]), sample(long)])
    assert (len(pictured.text), len(plain.text)) == (760, 1024)


def test_a_marker_in_an_article_is_text(paper):
    (made,) = paper([sample("It prints </s> at the end.")])
    assert made.text.count(paper.eos) == 1


def test_each_sentence_gives_a_separator_and_then_its_entities():
    given = sample("One. Two. Three.", "Title", mentions=[(-1, 3, "c"), (1, 5, "a"), (1, 3, "c")])
    assert entity_sequence(given, 99) == [SEPARATOR, 3, SEPARATOR, SEPARATOR, 5, 3, SEPARATOR]


def test_without_room_names_outlast_common_words_and_repeats():
    mentions = [(0, 1, "thing"), (0, 2, "Paris"), (0, 2, "Paris"), (0, 3, "smelling salts")]
    assert entity_sequence(sample("One. Two.", mentions=mentions), 3) == [SEPARATOR, 2, 3]


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9), st.just("x"))), st.integers(1, 12))
def test_entities_never_take_more_than_their_room(mentions, room):
    assert (
        1
        <= len(entity_sequence(sample("One. Two. Three.", mentions=sorted(mentions)), room))
        <= room
    )


@given(st.lists(st.integers(1, 50)), st.integers(1, 80))
def test_groups_keep_every_example_in_order_and_within_the_budget(sizes, budget):
    groups = [
        [e.size for e in g] for g in within_budget((SimpleNamespace(size=s) for s in sizes), budget)
    ]
    assert [size for group in groups for size in group] == sizes
    assert all(sum(group) <= budget or len(group) == 1 for group in groups)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(1, 12), st.integers(1, 5))
def test_each_epoch_has_every_article_once(sizes, smallest, batch_size):
    subsets = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    settings = TrainSettings(epochs=2, min_subset=smallest, batch_size=batch_size)
    steps = plan_steps(subsets, ["tuning"], settings)
    for epoch in np.split(np.concatenate([step.indices for step in steps]), 2):
        assert sorted(epoch) == list(range(sum(sizes)))
    assert steps[-1].validates and all(0 < step.rate <= 1 for step in steps)


@pytest.mark.parametrize(
    "articles, size, epochs", [(56, 4, 3), (500, 4, 2), (1000, 8, 2), (5000, 8, 1)]
)
def test_a_small_corpus_gets_smaller_batches_and_more_epochs(articles, size, epochs):
    steps = plan_steps([np.arange(articles)], ["tuning"], TrainSettings())
    assert (len(steps[0].indices), len(steps)) == (size, epochs * articles / size)


@pytest.mark.parametrize(
    "recipe, gold, target",
    [
        ("default", ["c"], [0.3, 0.15, 0.55]),
        ("default", ["b", "c"], [0.3, 0.4, 0.3]),
        ("default", ["unseen"], [0.6, 0.3, 0.1]),
        ("default", ["a", "b", "c"], [0.6, 0.3, 0.1]),
        ("default", [], [0.6, 0.3, 0.1]),
        ("paper", ["c"], [0.6, 0.3, 0.1]),
    ],
)
def test_gold_images_take_half_of_the_scorers_target(recipe, gold, target):
    shown = sample("Text.", tokens=[None] * 3)
    shown = replace(shown, article=replace(shown.article, images=["a", "b", "c", "unseen"]))
    example = Example([], [], np.zeros((3, 1, 1)), [], list(10 * np.log([0.6, 0.3, 0.1])))
    labelled = LabelledSample(shown, Labels("train", None, "Summary.", gold))
    taught = with_gold_images(example, labelled, load_recipe(recipe).train)
    assert softmax(np.array(taught.teacher) / 10) == pytest.approx(target)


def test_the_papers_subsets_come_in_turn_each_followed_by_validation():
    subsets = np.split(np.arange(60), 20)
    steps = [
        s
        for s in plan_steps(subsets, ["matching", "tuning"], load_recipe("paper").train)
        if s.validates
    ]
    assert [sorted(step.indices) for step in steps] == [list(subset) for subset in subsets]


@pytest.fixture(scope="module")
def bart_words():
    tokenizer = load_tokenizer(model_folder("facebook/bart-base", "model.text")).backend_tokenizer
    tokenizer.encode_special_tokens = True
    return tokenizer, WordTokens(tokenizer)


@given(st.lists(st.text() | st.text("ab 's1.\n</s>é")))
def test_remembered_words_give_the_tokenizers_own_tokens(bart_words, texts):
    tokenizer, words = bart_words
    spaced = [" ".join(text.split()) for text in texts]
    assert words(texts) == [tokenizer.encode(text, add_special_tokens=False).ids for text in spaced]
