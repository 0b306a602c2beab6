from pathlib import Path

import numpy as np
import pytest
import spacy
from builders import write_jsonl
from hypothesis import given
from hypothesis import strategies as st

from standfirst.data.graphs.graph import EmbeddedGraph, Graph
from standfirst.data.text import sentence_spans
from standfirst.pipeline.linking.linker import Linker
from standfirst.pipeline.stages.graph import graph_row

ENTITIES = {
    "salts": ("smelling salts", ""),
    "salt": ("salt", ""),
    "bridge": ("arch bridge", ""),
    "river": ("river", ""),
    "yangtze": ("Yangtze River", "river in Asia"),
    "brady": ("Tom Brady", "athlete"),
    "brady-town": ("Brady", "town"),
    "paris": ("Paris", "capital city"),
    "paris-tx": ("Paris", "town"),
    "france": ("France", "country"),
    "texas": ("Texas", "state"),
    "china": ("China", "country in Asia"),
    "rush": ("Rush (band)", ""),
    "lyon": ("Lyon", "city"),
    "heat": ("Heat", "1995 film"),
    "acme": ("Acme Widgets Inc.", "company"),
    "who": ("World Health Organization\tWHO", "agency"),
    "etienne": ("Saint-Étienne", "city"),
}
EDGES = [
    ("paris", "france"),
    ("paris", "lyon"),
    ("lyon", "france"),
    ("paris-tx", "texas"),
    ("brady-town", "texas"),
]


@pytest.fixture(scope="module")
def graph():
    ids = list(ENTITIES)
    triples = np.array([(ids.index(a), 0, ids.index(b)) for a, b in EDGES], np.int32)
    made = Graph(ids, *map(list, zip(*ENTITIES.values(), strict=True)), triples)
    return EmbeddedGraph(graph_row(made, np.zeros((len(ids), 2), np.float32), {}))


@pytest.fixture(scope="module")
def linker(graph):
    return Linker(graph)


def links(linker, text):
    return [
        (text[m["start"] : m["end"]], m["id"]) for m in linker.link("", text, sentence_spans(text))
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "He took smelling salts by the Yangtze River.",
            [("smelling salts", "salts"), ("Yangtze River", "yangtze")],
        ),
        ("Two arch bridges cross the rivers.", [("arch bridges", "bridge"), ("rivers", "river")]),
        ("Tom Brady won. Later, Brady's team left.", [("Tom Brady", "brady"), ("Brady", "brady")]),
        (
            "tom brady saw the yangtze river. brady left.",
            [("tom brady", "brady"), ("yangtze river", "yangtze"), ("brady", "brady")],
        ),
        ("We met Susan Brady. Then Brady left.", []),
        ("We flew to Paris.", [("Paris", "paris")]),
        ("We drove to Paris through Texas.", [("Paris", "paris-tx"), ("Texas", "texas")]),
        ("China agreed.", [("China", "china")]),
        ("we left for china in a rush.", [("china", "china")]),
        ("Rush to see the china.", []),
        ("Heat rose, and the heat stayed.", []),
        ("Shares of Acme Widgets fell.", [("Acme Widgets", "acme")]),
        ("Ask the WHO who went to Saint Etienne.", [("WHO", "who"), ("Saint Etienne", "etienne")]),
        ("It is an arch. Bridge players came.", []),
    ],
)
def test_mentions(linker, text, expected):
    assert links(linker, text) == expected


def test_mentions_know_their_sentence_and_the_title_is_minus_one(linker):
    text = "Nothing here. We like Lyon."
    assert [
        (m["id"], m["sentence"]) for m in linker.link("In France", text, sentence_spans(text))
    ] == [("france", -1), ("lyon", 1)]


@given(
    st.lists(
        st.sampled_from(
            [
                "Tom",
                "Brady",
                "Paris",
                "salts",
                "smelling",
                "-",
                ".",
                "\n",
                "😀",
                "WHO",
                "'s",
                "Inc.",
            ]
        )
    )
)
def test_mentions_are_ordered_and_never_overlap(linker, words):
    text = " ".join(words)
    ends = [m[end] for m in linker.link("", text, sentence_spans(text)) for end in ("start", "end")]
    assert ends == sorted(ends) and all(0 <= end <= len(text) for end in ends)


def test_a_named_pipeline_decides_what_is_a_name(graph, linker, tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "WORK_OF_ART", "pattern": "Heat"}])
    nlp.to_disk(tmp_path)
    assert links(linker, "Heat opened.") == []
    assert links(Linker(graph, str(tmp_path)), "Heat opened.") == [("Heat", "heat")]


def test_a_graph_that_barely_matches_is_warned_of_and_a_missing_pipeline_named(cli):
    Path("kg.tsv").write_text("Oslo\tin\tNorway\n")
    outcome = cli(
        "run", "link", "--kg", "kg.tsv", "--corpus", write_jsonl("c.jsonl", [{"text": "No match."}])
    )
    assert "0% of articles" in outcome.err and "barely matches" in outcome.err
    assert "xx_missing" in cli("run", "link", "--set", "link.ner=xx_missing").error
