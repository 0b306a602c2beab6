from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

from standfirst.data.detections import Detection
from standfirst.data.records import Article
from standfirst.data.relevance import named_in_summary, relevances
from standfirst.data.samples import Sample
from standfirst.data.settings.picking import PickSettings
from standfirst.data.text import sentence_spans
from standfirst.model.metrics.support import unsupported
from standfirst.model.picker.fitting import EditorsChoice, Fitter, Spreads, cross_validated
from standfirst.model.picker.weights import LinearPicker, distinct_top

KEYS = count()
FIXED = LinearPicker.unfitted(PickSettings())


def article(title="", text="", images=0):
    names = list(map(str, range(images)))
    return Article(
        "", "", title, text, sentence_spans(text), str(next(KEYS)), names, names, [""] * images
    )


def sample(title, embeddings=None):
    n = len(title)
    embeddings = np.eye(n, 6) if embeddings is None else embeddings
    return Sample(
        article(images=n),
        list(range(n)),
        [],
        {"title": list(title), "lead": list(title)},
        [],
        list(embeddings),
    )


def choices(articles, chooser, seed=0):
    """Articles of four images, whose editor chooses by this function of title logits and looks."""
    rng = np.random.default_rng(seed)
    drawn = [(rng.normal(0, 4, 4), rng.normal(0, 0.3, (4, 6))) for _ in range(articles)]
    return [
        EditorsChoice(sample(title, looks), [], list(np.arange(4) == chooser(title, looks, rng)))
        for title, looks in drawn
    ]


def test_the_fixed_weights_take_the_first_image_unless_another_clearly_fits_better():
    close, clear = FIXED(sample([0, 2, 1]), []), FIXED(sample([0, 2, 9]), [])
    assert (close.order[0], close.decided_by) == (0, "first")
    assert (clear.order[0], clear.decided_by) == (2, "clear_match")
    assert FIXED(sample([0]), []).decided_by == "only_image"


@pytest.mark.parametrize(
    "chooser",
    [
        lambda title, looks, rng: title.argmax(),
        lambda title, looks, rng: 0,
        lambda title, looks, rng: 0 if rng.random() < 0.85 else title.argmax(),
        lambda title, looks, rng: looks[:, 2].argmax(),
    ],
    ids=["title", "first", "mostly first", "look"],
)
def test_fitting_finds_what_the_editor_goes_by(chooser):
    hits = {name: hit.mean() for name, hit in cross_validated(choices(150, chooser), FIXED).items()}
    assert hits["fitted"] > max(80, hits["fixed"], hits["title"] - 5, hits["position"] - 5)


def test_a_fitted_picker_survives_saving(tmp_path):
    picker = Fitter(choices(40, lambda title, looks, rng: looks[:, 0].argmax()), FIXED).fit()
    picker.save(tmp_path)
    assert picker.look and LinearPicker.load(tmp_path) == picker


def test_the_top_images_leave_out_near_duplicates():
    looks = np.array([[1, 0, 0], [0.99, 0.14, 0], [0, 1, 0], [0, 0, 1]])
    assert distinct_top(sample([0] * 4, looks), [1, 0, 3, 2], PickSettings(top=2)) == [1, 3]


def test_an_image_is_seen_as_far_as_the_story_is_about_it():
    story = article("Paz opens the bakery", "It is big. Li came. Later, Roy came.")

    def image(source, *texts):
        return [Detection(source, text, [0, 0, 1, 1], 1) for text in texts], []

    screenshot = image("ocr", "bakery", *(f"word{n}" for n in range(80)))
    faces = [image("faces", name) for name in ("Ana_Paz", "Bo Li", "Al Roy", "Cy Ng", None)]
    linked = [image("ocr", "NYC")[0], [7]]
    mentions = [{"entity": 7, "sentence": -1}]
    seen = relevances(story, mentions, [*faces, image("ocr", "THE", "BAKERY"), screenshot, linked])
    assert [round(s.in_story, 2) for s in seen] == [1, 0.6, 0.1, 0, 0, 1, 0.04, 1]
    assert [named_in_summary(found, "Li opens it.") for found, _ in faces[:3]] == [0, 1, 0]


@pytest.mark.parametrize(
    "summary, flagged",
    [
        ("Ana Paz paid 1200 pesos to 3 men in Lima. Police say she's sorry.", []),
        ("The Chavez case cost 1,300 pesos, Ana Ruiz said.", ["1,300", "Ana Ruiz"]),
        ("Bo Li paid four men in Quito a million pesos.", ["Bo Li", "four", "Quito", "million"]),
        ("In Quito, I paid the U.S. Navy, and not the U.K.", ["Quito", "U.K."]),
    ],
)
def test_names_and_numbers_that_the_article_lacks_are_flagged(summary, flagged):
    text = "ana paz paid 1,200 pesos to three men in lima, in the chávez case of the United States Navy."
    assert unsupported(summary, text) == flagged


def test_an_upright_photo_loses_and_a_caption_that_shares_the_titles_words_gains():
    plain = sample([0, 0, 0])
    assert FIXED(replace(plain, sizes=[[3, 4], [3, 4], [4, 3]]), []).order[0] == 2
    captioned = replace(
        plain.article, title="Bridge reopens", captions=["", "", "The bridge reopens"]
    )
    assert FIXED(replace(plain, article=captioned), []).order == [0, 2, 1]


def test_a_held_out_pick_does_not_depend_on_its_own_label():
    labelled = choices(30, lambda title, looks, rng: rng.integers(4))
    flipped = [
        replace(labelled[0], gold=labelled[0].gold[1:] + labelled[0].gold[:1]),
        *labelled[1:],
    ]
    before, after = (Fitter(some, FIXED).held_out() for some in (labelled, flipped))
    key = labelled[0].sample.article.text_key
    assert before[key] == after[key] and before != after


def test_the_fit_is_the_posteriors_maximum():
    """Against SciPy's optimiser, on the softmax and its prior written out."""
    labelled = choices(25, lambda title, looks, rng: title.argmax() if rng.random() < 0.6 else 0)

    def loss(weights):
        total = (weights[0] / 0.2) ** 2 / 2 + weights[1] ** 2 / 2
        for choice in labelled:
            scores = (
                weights[0] * np.array(choice.sample.teacher["title"]) + weights[1] * np.eye(4)[0]
            )
            total += logsumexp(scores) - scores[choice.gold][0]
        return total

    fitted = (
        Fitter(labelled, LinearPicker({}), [Spreads({"title": 0.2, "first": 1}, 0)]).fit().weights
    )
    assert [fitted["title"], fitted["first"]] == pytest.approx(minimize(loss, [0, 0]).x, abs=5e-3)
