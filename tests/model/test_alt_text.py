"""The rules of alt text, on text alone."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from standfirst.data.detections import Detection
from standfirst.model.alt_text import kinds, signs
from standfirst.model.alt_text.captioner import Draft, compose
from standfirst.model.alt_text.wording import Wording, shortened

WORDING = Wording(lambda word: word in ("obama", "jersey"))


def face(name, left=0.3, side=0.4):
    return Detection("faces", name, [left, 0.2, left + side, 0.2 + side], 0.9)


def line(text, top=0.1, height=0.05, score=0.99):
    return [
        Detection("ocr", word, [0.08 * n, top, 0.08 * n + 0.07, top + height], score)
        for n, word in enumerate(text.split())
    ]


def kind(**probabilities):
    return kinds.kind_of(dict.fromkeys(kinds.WORDS, 0.0) | probabilities)


def caption(description, *detections, limit=125, **known):
    lines = signs.lines_of(detections)
    draft = Draft(None, list(detections), lines, description=description, **known)
    return compose(draft, limit)


@pytest.mark.parametrize(
    "text",
    [
        "A man in a T-shirt and a red jersey watches TV.",
        'Two men pass a store called "Joe\'s 24/7 Diner".',
        "A woman reads a book.",
        "A black and white photo of a dog's bowl.",
    ],
)
def test_a_plain_description_is_allowed_at_every_letter(text):
    assert [end for end in range(1, len(text) + 1) if not WORDING.allows(text[:end])] == []
    assert WORDING.is_complete(text)


@pytest.mark.parametrize(
    "text",
    [
        "Bush waves.",
        "A smiling George Bush waves.",
        "A poster of obama on a wall.",
        "A street in Paris.",
        "A man speaks in 2003.",
        "A former president waves.",
        "Eleven people wave.",
        "A switch with eight ports.",
        "An image of a dog.",
        "A picture shows a dog.",
        "In this image we can see a dog.",
        "A sign that says exit.",
        'A "Gatorade" bottle.',
        "A dog. It runs.",
        "A shelf of bottles, some of which are.",
    ],
)
def test_names_numbers_offices_and_unchecked_text_are_not(text):
    assert not WORDING.allows(text)


def test_an_answer_that_broke_off_is_cut_to_what_is_allowed():
    assert WORDING.repaired("a man stands next to obama") == "A man stands"
    assert WORDING.repaired('A shop with a sign that says "Open al') == "A shop with a sign"
    assert WORDING.repaired('A sign that says "Open."') == 'A sign that says "Open"'


def test_a_long_sentence_is_cut_at_a_clause():
    text = "A dog runs across a wide green field, while a boy in a red coat looks on"
    assert shortened(text, 60) == "A dog runs across a wide green field"
    assert shortened(text, len(text)) == text


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ('A sign that says "Fresh fruit" on it', 'A sign that says "FRESH FRUIT" on it'),
        ('A sign that says "Fresh fruit for pets"', 'A sign that says "FRESH FRUIT"'),
        ('A store called "Starbucks" is closed', "A store is closed"),
        ('A box with the word "blurred" on it', "A box"),
        ('A cat with the word "Zoo" in a white box in the corner', "A cat"),
        ('A sign that says "Fresh fruit fresh fruit fresh"', 'A sign that says "FRESH FRUIT"'),
        (
            'A sign that says "Fruit" is above a van with the word "fruit" on it',
            'A sign that says "FRUIT" is above a van',
        ),
        (
            'A van with the word "Fruit" is under a sign that says "Fresh fruit"',
            'A van is under a sign that says "FRESH FRUIT"',
        ),
        ('A sign that says "Zoo" on a wall', "A sign on a wall"),
        ('A sign that says "Zoo" in red letters is lit', "A sign is lit"),
        ('A sign that says "Fresh bread is baked here"', "A sign"),
    ],
)
def test_a_quotation_keeps_only_what_ocr_read_surely(written, expected):
    found = line("FRESH FRUIT") + line("blurred", 0.5, score=0.7)
    assert signs.checked(written, signs.lines_of(found)) == expected


def test_a_photos_large_sign_is_added_only_if_both_read_it_alike():
    assert caption("A shop", *line("SALE"), reading="Sale") == 'A shop, with the text "SALE".'
    assert caption("A shop", *line("SALE"), reading="Sole") == "A shop."
    assert caption("A shop", *line("SALE", height=0.01), reading="Sale") == "A shop."


def test_words_are_repeated_only_where_one_line_repeats_them():
    two_signs = line("SALE") + line("SALE", 0.5)
    assert caption("A shop", *two_signs, reading="Sale Sale") == 'A shop, with the text "SALE".'
    assert caption("A bar", *line("BORA BORA"), reading="Bora Bora").endswith('"BORA BORA".')
    labels = [line(text, 0.4 + n / 5, score=1) for n, text in enumerate(["Pump", "PUMP:", "Tank"])]
    written = caption("", *labels[0], *labels[1], *labels[2], kind=kind(diagram=1))
    assert written == 'A diagram with the text "Pump" and "Tank".'


def test_a_graphic_says_what_it_is_and_gives_its_heading():
    found = line("File Edit", 0.01, 0.02) + line("Sales by month", 0.1) + line("2024 2025", 0.9)
    assert caption("", *found, kind=kind(bar=0.8)) == 'A bar chart titled "Sales by month".'
    assert caption("", *found, kind=kind(bar=0.3)) == 'A chart titled "Sales by month".'
    assert (
        caption("A screenshot of a web page showing a cat", *found, kind=kind(screenshot=0.6))
        == 'A screenshot of a web page headed "Sales by month".'
    )
    assert kind(screenshot=0.1) is None


def test_a_wrapped_heading_is_whole_and_a_graphic_with_none_gives_its_labels():
    wrapped = line("Visits in the", 0.1) + line("last year", 0.16, score=1)
    assert caption("", *wrapped, kind=kind(graph=1)) == 'A chart titled "Visits in the last year".'
    labels = line("Pump", 0.4, score=1) + line("Tank", 0.6, score=1) + line("Fltr", 0.8, score=0.92)
    assert (
        caption("", *labels, kind=kind(diagram=1)) == 'A diagram with the text "Pump" and "Tank".'
    )


ANA, BO, STRANGER = face("Ana_Paz", 0.1), face("Bo Li", 0.5), face(None, 0.5)


@pytest.mark.parametrize(
    ("description", "faces", "expected"),
    [
        ("An older woman in a hat waves", [ANA], "Ana Paz in a hat waves."),
        ("A close-up of a smiling woman", [ANA], "A close-up of Ana Paz."),
        ("A man waves", [STRANGER], "A man waves."),
        ("A woman waves", [ANA, face(None, 0.7, 0.1)], "Ana Paz waves."),
        ("A woman waves with a man behind her", [ANA], "Ana Paz waves with a man behind her."),
        ("Two people shake hands", [BO, ANA], "Ana Paz and Bo Li shake hands."),
        ("A man and a woman are dancing", [BO, ANA], "Ana Paz and Bo Li are dancing."),
        # In the rest, the words could mean someone else.
        ("A woman waves", [ANA, STRANGER], "A woman waves; Ana Paz is pictured."),
        ("A woman waves", [face("Ana", 0.1, 0.05)], "A woman waves; Ana is pictured."),
        ("A man hugs a woman", [ANA], "A man hugs a woman; Ana Paz is pictured."),
        ("Two men talk", [ANA, STRANGER], "Two men talk; Ana Paz is pictured."),
        ("Three men talk", [ANA, BO], "Three men talk; Ana Paz and Bo Li are pictured."),
        ('A sign that says "a man"', [ANA], 'A sign that says "a man"; Ana Paz is pictured.'),
    ],
)
def test_a_name_replaces_words_only_where_it_is_certain_whom_they_mean(
    description, faces, expected
):
    assert caption(description, *faces) == expected


WORDS = st.sampled_from("a man woman with and red dog in the park, while two runs of".split())
NAMES = st.sampled_from(
    ["Ana Paz", "Bo Li", "Maximiliana Featherstonehaugh", "Уго Чавес", "Jo Roe"]
)
SIGNS = st.sampled_from(["SALE", 'OPEN"', "THE", "INTERCONTINENTAL", "24"])


@given(
    st.lists(WORDS, max_size=50),
    st.lists(NAMES, max_size=5, unique=True),
    st.lists(SIGNS, max_size=12),
    st.sampled_from([None, kind(bar=1), kind(screenshot=1)]),
    st.integers(40, 140),
)
def test_a_caption_is_always_one_sentence_within_the_limit(words, names, sign, graphic, limit):
    faces = [face(name, 0.1 * number, 0.2) for number, name in enumerate(names)]
    description = WORDING.repaired(" ".join(["A man", *words]))
    found = faces + line(" ".join(sign))
    text = caption(description, *found, limit=limit, kind=graphic, reading=" ".join(sign))
    assert 0 < len(text) <= limit and text[0].isupper()
    assert text.endswith(".") and text.count(".") == 1 and text.count('"') % 2 == 0
    assert not re.search(r"\b(a|the|and|with|of|while)[.;]", text)
    assert all(name in text for name in names if re.search(rf"\b{name.split()[0]}\b ", text))
