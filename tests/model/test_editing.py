import json
import re

import py3langid
import pytest
from builders import ARTICLES
from hypothesis import given
from hypothesis import strategies as st
from library_story import SENTENCES, TEXT, TITLE, sample

from standfirst.data.recipe import Recipe
from standfirst.data.settings.decoding import WordRange
from standfirst.data.text import split_sentences
from standfirst.model.editing.drafts import Draft, Reading
from standfirst.model.editing.editor import Edited, Editor
from standfirst.model.editing.grammar import shortenings
from standfirst.model.editing.language import _is_plainly_english
from standfirst.model.editing.prose import prose_sentences
from standfirst.model.editing.standing import leans_back
from standfirst.model.metrics.summaries import first_words, opening
from standfirst.model.metrics.support import unsupported

ANY_LENGTH = WordRange(1, 99)  # of a tuned model, whose first sound draft is always kept
GERMAN = (
    "Die Bücherei der Stadt ist seit Montag wieder geöffnet. Ein Hochwasser hatte vor zwei Jahren "
    "die Böden zerstört. Die Arbeiten kosteten drei Millionen Euro, die der Rat durch den Verkauf "
    "eines Parkplatzes aufbrachte. Freiwillige haben mehr als viertausend Bücher von Hand getrocknet."
)


def edited(drafts, *settings, given=None, learned=None, read=None):
    editor = Editor(Recipe().changed(*settings).decode, True, learned)
    screened = editor.screen(given or sample())
    if isinstance(screened, Edited):
        return screened
    return editor.finish(screened, [Draft(d) if isinstance(d, str) else d for d in drafts], read)


def test_a_sound_draft_is_kept_as_it_is():
    draft = f"{SENTENCES[0]} Repairs cost 3 million pounds."
    assert edited([draft]) == Edited(draft)


@pytest.mark.parametrize(
    "draft, fault",
    [
        ("John Sutter said that readers had queued from dawn.", "Sutter"),
        ("Readers had queued from dawn, sutter said.", "sutter"),
        ("Samsung said that readers had queued from dawn.", "Samsung"),
        ("Repairs cost 4 million pounds.", "4 million"),
        ("Repairs cost 4,000 million pounds.", "4,000 million"),
        ("Ana Norwick said that readers had queued from dawn.", "Ana Norwick"),
        ("Norwick reopens its library. Repairs cost 3 million pounds.", "reopens"),
        ("Repairs cost 3 million pounds. Click here for readers.", "Click"),
        ("Children now have a reading room in the United.", "United."),
        ('Ana Paz said "readers had queued.', '"'),
    ],
)
@pytest.mark.parametrize("words, learned", [("", None), ("10-20", None), ("", ANY_LENGTH)])
def test_a_drafts_fault_never_reaches_the_summary(draft, fault, words, learned):
    summary = edited([draft], f"decode.words={words}", learned=learned).summary
    assert summary and fault not in summary


def test_a_sound_draft_that_misses_the_point_gives_way():
    assert edited([SENTENCES[4]]).summary.startswith("The town library of Norwick opened")


def test_an_uncased_model_gets_the_articles_capitals():
    assert edited([SENTENCES[2].lower()], learned=ANY_LENGTH).summary == SENTENCES[2]


def test_the_next_beam_is_taken_if_the_best_opens_on_a_pronoun():
    assert edited([SENTENCES[3], SENTENCES[2]], learned=ANY_LENGTH).summary == SENTENCES[2]


def test_a_pretrained_models_invented_sentence_is_not_kept():
    assert (
        "monks"
        not in edited(["The town library of Norwick was built by monks who loved maps."]).summary
    )


def test_a_draft_that_the_limit_cut_loses_its_last_sentence_though_that_ends_in_a_period():
    draft = Draft(f"{SENTENCES[2]} Repairs cost 3.", cut=True)
    assert edited([draft], learned=ANY_LENGTH).summary == SENTENCES[2]


def test_the_graphs_name_for_an_entity_may_stand_for_the_articles():
    draft = "Volunteers dried more than 4,000 books by hand in Britain."
    assert edited([draft], given=sample(labels=["Britain"]), learned=ANY_LENGTH).summary == draft
    assert "Britain" not in edited([draft], learned=ANY_LENGTH).summary
    assert unsupported("They dried books in the UK.", TEXT) == []


def test_a_tuned_model_is_held_to_its_references_length():
    assert 8 <= len(edited([TEXT], learned=WordRange(8, 15)).summary.split()) <= 15


@given(
    article=st.sampled_from(ARTICLES),
    least=st.integers(1, 60),
    spare=st.integers(0, 15),
    noise=st.text(max_size=40),
    cut=st.integers(0, 300),
)
def test_any_drafts_give_whole_sentences_of_the_articles_words_within_the_limit(
    article, least, spare, noise, cut
):
    drafts = [Draft(article["text"][:cut], cut=True), f"{noise} Zed Quorn paid 98765 euros."]
    given = sample(article["text"], article["title"])
    result = edited(drafts, f"decode.words={least}-{least + spare}", given=given)
    count = len(result.summary.split())
    assert count <= least + spare and (count >= least or result.notes)
    assert all(re.search(r"[.!?]\W?$", sentence) for sentence in split_sentences(result.summary))
    assert all(
        word in article["text"].lower() for word in re.findall(r"\w+", result.summary.lower())
    )


@pytest.mark.parametrize("least, most", [(25, 30), (40, 55)])
def test_the_samples_articles_reach_the_length_asked_for(least, most):
    givens = [sample(article["text"], article["title"]) for article in ARTICLES]
    results = [edited([], f"decode.words={least}-{most}", given=given) for given in givens]
    assert sum(least <= len(result.summary.split()) <= most for result in results) >= 0.9 * len(
        results
    )


def test_a_sentence_may_end_where_the_model_would_end_it_but_not_inside_a_name():
    def read(sentences):
        return [
            Reading(0, [text.find(" in the United"), text.find(" Kingdom")]) for text in sentences
        ]

    given = sample(f"{SENTENCES[5]} {SENTENCES[0]} {SENTENCES[1]}", "Volunteers save books")
    assert edited([], "decode.words=8-8", given=given, read=read).summary == (
        "Volunteers dried more than 4,000 books by hand."
    )
    assert "United" not in edited([], "decode.words=11-11", given=given, read=read).summary


@pytest.mark.parametrize(
    "text, summary, why",
    [
        ("", "", "no text"),
        ("Contents\n\nOpening hours\n\nGetting there\n\nBy Ana Paz", "", "no sentence of prose"),
        ("The doors open at nine.", "The doors open at nine.", "too short"),
        ("The doors will open at nine", "The doors will open at nine.", "too short"),
        (f"{TITLE}.", "", "too short"),
        (GERMAN, "", "'de'"),
        (
            "시립 도서관이 월요일에 다시 문을 열었다. 홍수로 바닥이 망가진 지 이 년 만이다.",
            "",
            "'ko'",
        ),
    ],
)
def test_nothing_comes_from_nothing(text, summary, why):
    result = edited(["Back to the home page."], "decode.min_length=99", given=sample(text))
    assert result.summary == summary and why in result.notes[0]


def test_a_model_that_knows_german_may_summarise_it():
    draft = "Die Arbeiten kosteten drei Millionen Euro."
    assert (
        edited([draft], "decode.languages=en,de", given=sample(GERMAN), learned=ANY_LENGTH).summary
        == draft
    )


def test_prose_leaves_out_headings_bylines_and_boilerplate():
    lines = [
        "By Ana Paz and Bo Li.",
        "What happened?",
        "LIMA (Reuters) -- " + SENTENCES[0],
        "Costs",
    ]
    lines += [SENTENCES[1], "Subscribe to get more stories.", "© 2020 The Post."]
    assert prose_sentences(sample("\n\n".join(lines)).article) == SENTENCES[:2]


@pytest.mark.parametrize(
    "sentence, shorter",
    [
        (
            "The council has sold its largest car park, which lay empty for years.",
            ["The council has sold its largest car park."],
        ),
        ("The agency (an arm of the state) has moved.", ["The agency has moved."]),
        ("When the river rose over the quay last winter, it ruined the floors.", []),
        ("The old library on the north side of town, which has reopened.", []),
        ("A man who walked into the library on Monday, including its cellar, was fined.", []),
        ("The council has not only sold its car park, but it has made a profit.", []),
    ],
)
def test_a_sentence_is_shortened_only_to_a_whole_one(sentence, shorter):
    assert list(shortenings(sentence)) == shorter


@pytest.mark.parametrize(
    "sentence, leans",
    [
        ("This was a surprise.", True),
        ("However, nobody came.", True),
        ("After that, she left.", True),
        ("With the help of a grant, they rebuilt it.", True),
        ("We then tried again.", True),
        ("We like these tools.", True),
        ("This week the library opens.", False),
        ("Ana Paz said she would stay.", False),
    ],
)
def test_a_sentence_that_refers_to_nothing_is_told(sentence, leans):
    assert leans_back(sentence) == leans


def test_the_opening_baselines_keep_to_the_length():
    sentences = ["One two three.", "Four five.", "Six seven eight."]
    assert opening(sentences, 7) == opening(sentences, 5) == "One two three.\nFour five."
    assert opening(sentences, 2) == "One two"
    assert first_words(sentences, 6) == "One two three.\nFour five.\nSix"


def test_the_shortcut_for_plain_english_agrees_with_the_language_model(test_data):
    assert not _is_plainly_english(GERMAN * 5)
    assert not _is_plainly_english("Hij is in de stad, en zij was in of bij het water. " * 30)
    texts = [
        json.loads(line)["text"][:2000]
        for path in test_data.glob("sites/*/posts.jsonl")
        for line in path.read_text().splitlines()
    ]
    plain = list(filter(_is_plainly_english, texts))
    assert len(plain) > 0.8 * len(texts)
    assert {py3langid.classify(text)[0] for text in plain} == {"en"}
