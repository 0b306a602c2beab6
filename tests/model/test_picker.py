import numpy as np
import pytest

from standfirst.data.detections import Detection
from standfirst.data.records import Article
from standfirst.data.relevance import named_in_summary, relevances
from standfirst.data.samples import Sample
from standfirst.data.settings.picking import PickSettings
from standfirst.data.text import sentence_spans
from standfirst.model.metrics.support import unsupported
from standfirst.model.picker.fitting import EditorsChoice, cross_validated, fit
from standfirst.model.picker.weights import LinearPicker, distinct_top

FIXED = LinearPicker.fixed(PickSettings())


def article(title="", text="", images=0):
    names = list(map(str, range(images)))
    return Article("", "", title, text, sentence_spans(text), "", names, names, [])


def sample(title, embeddings=None):
    n = len(title)
    embeddings = np.eye(n, 6) if embeddings is None else embeddings
    return Sample(
        article(images=n),
        list(range(n)),
        [],
        {"title": list(title)},
        [],
        list(embeddings),
    )


def choices(count, chooser, seed=0):
    """Articles of four images, whose editor chooses by this function of title logits and looks."""
    rng = np.random.default_rng(seed)
    drawn = [(rng.normal(0, 4, 4), rng.normal(0, 0.3, (4, 6))) for _ in range(count)]
    return [
        EditorsChoice(sample(title, looks), [], list(np.arange(4) == chooser(title, looks, rng)))
        for title, looks in drawn
    ]


def test_the_fixed_weights_take_the_first_image_unless_another_clearly_fits_better():
    close, clear = FIXED(sample([0, 2, 1]), []), FIXED(sample([0, 2, 9]), [])
    assert (close.order[0], close.decided_by) == (0, "position")
    assert (clear.order[0], clear.decided_by) == (2, "title")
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
    hits = {name: own.mean() for name, own in cross_validated(choices(150, chooser), FIXED).items()}
    assert hits["fitted"] > max(80, hits["fixed"], hits["title"] - 5, hits["position"] - 5)


def test_a_fitted_picker_survives_saving(tmp_path):
    picker = fit(choices(40, lambda title, looks, rng: looks[:, 0].argmax()), FIXED, "teacher")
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
