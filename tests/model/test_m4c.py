import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from standfirst.data.recipe import Recipe
from standfirst.data.settings.captions import CaptionSettings
from standfirst.model.caption_data import CaptionData
from standfirst.model.m4c.captioner import M4CCaptioner
from standfirst.model.m4c.examples import Example, ExampleMaker, Scene
from standfirst.model.m4c.network import M4C
from standfirst.model.m4c.spelling import WordVectors, phoc
from standfirst.model.m4c.task import CaptionTask
from standfirst.model.m4c.words import END, START, UNKNOWN, build_vocabulary, sentence
from standfirst.model.metrics.captions import CaptionScorer

WORDS, SPELLING = 9, 4 + 604


def tiny_m4c(seed=0, **settings):
    torch.manual_seed(seed)
    settings = CaptionSettings(layers=2, width=64, max_length=8, **settings)
    return M4C(6, SPELLING, WORDS, 2, settings).eval()


def scene(objects, tokens, seed=0):
    rng = np.random.default_rng(seed)
    shapes = (objects, 6), (objects, 4), (tokens, 6), (tokens, 4), (tokens, SPELLING)
    arrays = [rng.random(shape, np.float32) for shape in shapes]
    origins = np.stack([np.arange(tokens) % 2, np.arange(tokens) // 2], 1)
    return Scene(*arrays[:2], ["word"] * tokens, *arrays[2:], origins)


def direct_scores(model, own, previous):
    """One pass over the inputs and all steps, under M4C's mask, with torch's own attention."""
    tensor, inputs = torch.from_numpy, len(own.objects) + len(own.texts)
    tokens = model.tokens(
        F.normalize(tensor(own.visual)), *map(tensor, (own.boxes, own.spelling, own.origins))
    )
    objects = model.objects(F.normalize(tensor(own.objects))) + model.object_boxes(
        tensor(own.object_boxes)
    )
    fed = torch.cat([model.word_norm(model.vocabulary.weight), model.copy_norm(tokens)])[previous]
    places = model.places[: len(previous)] + model.kinds[[int(n >= WORDS) for n in previous]]
    x = torch.cat([objects, tokens, fed + model.place_norm(places)])
    allowed = torch.ones(len(x), len(x), dtype=torch.bool).tril()
    allowed[:, :inputs] = True
    for layer in model.layers:
        attention = torch.nn.MultiheadAttention(64, 1)
        attention.in_proj_weight, attention.in_proj_bias, attention.out_proj = (
            layer.qkv.weight,
            layer.qkv.bias,
            layer.out,
        )
        x = layer.norms[0](x + attention(x, x, x, attn_mask=~allowed)[0])
        x = layer.norms[1](x + layer.feed(x))
    pointer = model.query(x[inputs:]) @ model.key(x[len(objects) : inputs]).T / 64**0.5
    return torch.cat([model.vocabulary(x[inputs:]), pointer], 1)


@pytest.mark.parametrize("kind", ["m4c+st", "m4c"])
def test_the_special_token_embedding_is_equation_1(kind):
    embedding, own = tiny_m4c(model=kind, reading_order=False).tokens, scene(1, 3)
    visual, boxes, spelling, origins = map(
        torch.from_numpy, (own.visual, own.boxes, own.spelling, own.origins)
    )
    text = torch.cat([F.normalize(spelling[:, :4]), F.normalize(spelling[:, 4:])], 1)
    terms = [(embedding.visual, torch.cat([visual, boxes], 1)), (embedding.text, text)]
    terms += [(embedding.source, F.one_hot(origins[:, 0]).float())] * (kind == "m4c+st")
    expected = sum(F.layer_norm(x @ term[0].weight.T + term[0].bias, [64]) for term, x in terms)
    torch.testing.assert_close(embedding(visual, boxes, spelling, origins), expected)


def trainers_loss(model, examples, settings):
    """The number that the trainer differentiates: the task's sums over its counts."""
    task = CaptionTask.__new__(CaptionTask)
    task.recipe, task.captioner = Recipe(caption=settings), M4CCaptioner(model, None)
    return task.losses(examples, "tuning")[0] / task.counts(examples)[0]


def test_the_papers_loss_is_equation_2_and_the_defaults_is_a_mean_over_all_steps():
    """Eq. 2 is the sum over t of L_bce(t) / T_end, so a short caption weighs as a long one does."""
    model = tiny_m4c()
    examples = [
        Example(scene(3, 2), [[WORDS + 1, 4], [END]]),
        Example(scene(5, 0, 1), [[3], [UNKNOWN], [6], [7], [END]]),
    ]

    def l_bce(example, t):
        previous = [START, *(answers[0] for answers in example.targets[:t])]
        p = direct_scores(model, example.scene, previous)[t].sigmoid()
        right = example.targets[t]
        return -sum((p[n] if n in right else 1 - p[n]).log() for n in range(len(p)))

    short, long = ([l_bce(e, t) for t in range(len(e.targets))] for e in examples)
    equation_2 = (sum(short) / 2 + sum(long) / 5) / 2
    paper = CaptionSettings(loss="per-caption")
    torch.testing.assert_close(trainers_loss(model, examples, paper), equation_2)
    torch.testing.assert_close(
        trainers_loss(model, examples, CaptionSettings()), sum(short + long) / 7
    )


@given(
    st.integers(0, 99),
    st.lists(st.tuples(st.integers(1, 4), st.integers(0, 3)), min_size=1, max_size=4),
)
@torch.no_grad()
def test_cached_batches_decode_as_whole_passes_do(seed, sizes):
    model = tiny_m4c(seed, reading_order=False)
    scenes = [scene(*size, seed + at) for at, size in enumerate(sizes)]
    for own, answers in zip(scenes, model.generate(scenes), strict=True):
        expected = [START]
        while len(expected) <= 8 and expected[-1] != END:
            scores = direct_scores(model, own, expected)[-1]
            scores[[UNKNOWN, START] + [END] * (len(expected) == 1)] = -torch.inf
            expected.append(int(scores.argmax()))
        assert answers == [answer for answer in expected[1:] if answer != END]


def test_phrases_match_whole_and_words_match_every_equal_token():
    vocabulary = ["<unk>", "<s>", "</s>", "at", "the", "bush", "'s"]
    make = ExampleMaker(vocabulary, WordVectors(None, np.zeros((1, 4))), ["ocr"], CaptionSettings())
    texts = ["George W Bush", "THE", "the", "Hugo Chávez"]
    targets = make.targets("George W. Bush at the bush, Ana Paz at Chávez’s", texts)
    assert targets == [[7], [3], [8, 9, 4], [5], [UNKNOWN], [3], [10], [6], [END]]


def test_copied_tokens_keep_their_case_and_script():
    pieces = [("de Gaulle", True), ("'s", False), ("and", False), ("习近平", True), (".", False)]
    assert sentence(pieces) == "de Gaulle's and 习近平."
    assert sentence([("a", False), ("sign", False)]) == "A sign"


def test_names_stay_out_of_the_vocabulary():
    captions = ["Ana Paz speaks in Lima", "Two men meet Ana Paz", "A MAN SPEAKS", "tom waits sings"]
    safe = build_vocabulary(captions, 1, ["Tom Waits"])[3:]
    assert sorted(safe) == ["a", "in", "man", "meet", "men", "sings", "speaks", "tom", "two"]
    assert build_vocabulary(captions, 2, None)[3:] == ["Ana", "Paz", "speaks"]


def test_phoc_marks_each_letters_parts():
    histogram = phoc("Thé!")
    assert len(histogram) == 604
    halves = [
        {"abcdefghijklmnopqrstuvwxyz"[at] for at in np.flatnonzero(half)}
        for half in histogram[:72].reshape(2, 36)
    ]
    assert halves == [{"t", "h"}, {"h", "e"}]
    assert np.flatnonzero(histogram[504:]).tolist() == [
        0,
        51,
    ]  # "th" in the first half, "he" in the second


def test_corpora_are_mixed_by_ratio_on_m4cs_schedule():
    train = [(0, "", "")] * 900 + [(1, "", "")] * 100
    steps = CaptionData([None, None], [1, 1], train, [], "").steps(CaptionSettings(steps=12_000), 0)
    drawn = np.concatenate([step.indices for step in steps])
    assert np.mean(drawn >= 900) == pytest.approx(0.5, abs=0.01)
    assert np.ptp(np.bincount(drawn)[:900]) <= 1
    rates = [steps[at].rate for at in (499, 999, 9_999, 10_000, 11_000)]
    assert rates == pytest.approx([0.5, 1, 1, 0.1, 0.01])


@pytest.mark.parametrize("java", [True, False])
def test_scores_of_captions_and_names(java, monkeypatch):
    if not java:
        monkeypatch.setenv("PATH", "")
    references = [
        ["Ana Paz waves at a crowd."],
        ["Bo Li and Paz sign\r\nthe big treaty."],
        ["A dog runs on wet grass."],
    ]
    scorer = CaptionScorer(references, ["Ana_Paz", "Bo Li"])
    perfect, _ = scorer([own[0] for own in references])
    assert [perfect[name] for name in ("bleu4", "rougeL", "cider", "name_recall")] == [
        100,
        100,
        1000,
        100,
    ]
    scores, _ = scorer(["Ana Paz waves", "Two people sign", "Bo Li runs"])
    assert (scores["name_precision"], scores["name_recall"]) == (50, 33.33)
    if not java:
        assert scores["meteor"] is None and "need Java" in scorer.notes[0]
