from pathlib import Path

import numpy as np
import pytest
import spacy
from builders import write_jsonl
from hypothesis import given
from hypothesis import strategies as st

from standfirst.data.graphs.graph import EmbeddedGraph, Graph
from standfirst.data.settings.entities import LinkSettings
from standfirst.data.text import sentence_spans
from standfirst.pipeline.linking.candidates import Candidates
from standfirst.pipeline.linking.encoder import SentenceEncoder, encoder_folder
from standfirst.pipeline.linking.linker import Linker
from standfirst.pipeline.linking.scorer import Scorer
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


def embedded(entities, edges=()):
    ids = list(entities)
    triples = np.array([(ids.index(a), 0, ids.index(b)) for a, b in edges], np.int32).reshape(-1, 3)
    made = Graph(ids, *map(list, zip(*entities.values(), strict=True)), triples)
    return EmbeddedGraph(graph_row(made, np.zeros((len(ids), 2), np.float32), {}))


@pytest.fixture(scope="module")
def graph():
    return embedded(ENTITIES, EDGES)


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
        ("We drove to Paris, Texas.", [("Paris", "paris-tx"), ("Texas", "texas")]),
        ("They sell Chinese tea.", [("Chinese", "china")]),
        ("They write it in Chinese.", []),
        ("She joined the Lyon Savings Bank.", []),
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
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "ORG", "pattern": "Lyon bakery"}])
    nlp.to_disk(tmp_path)
    text = "We ate in Lyon bakery."
    assert links(linker, text) == [("Lyon", "lyon")]
    assert links(Linker(graph, str(tmp_path)), text) == []


def test_a_graph_that_barely_matches_is_warned_of_and_a_missing_pipeline_named(cli):
    Path("kg.tsv").write_text("Oslo\tin\tNorway\n")
    outcome = cli(
        "run", "link", "--kg", "kg.tsv", "--corpus", write_jsonl("c.jsonl", [{"text": "No match."}])
    )
    assert "0% of articles" in outcome.err and "barely matches" in outcome.err
    assert "xx_missing" in cli("run", "link", "--set", "link.ner=xx_missing").error


def test_the_scorer_is_a_softmax_over_a_mentions_candidates_and_none():
    features = {"all": np.ones(3), "team": np.array([0, 1, 0]), "prior": np.array([1, 2, 3])}
    table = Candidates(np.array([0, 0, 1]), np.arange(3), features)
    scorer = Scorer(["all", "team"], {"all": [-1, 0], "prior": [0.5, 0.25]})
    first, second, third = np.exp([-1 + 0.5, -1 + 2 * 0.75, -1 + 1.5])
    assert scorer.probabilities(table) == pytest.approx(
        [first / (1 + first + second), second / (1 + first + second), third / (1 + third)]
    )


def test_the_encoder_tells_namesakes_apart_by_their_descriptions():
    namesakes = {
        "state": ("Georgia", "state of the United States"),
        "republic": ("Georgia", "state in the Caucasus, on the Black Sea"),
    }
    encoder = SentenceEncoder(encoder_folder(LinkSettings().encoder))
    linker = Linker(embedded(namesakes), encoder=encoder)
    for text, expected in (
        ("Voters from Atlanta chose an American senator in Georgia.", "state"),
        ("Russian troops left Armenia, Azerbaijan and Tbilisi, in Georgia.", "republic"),
    ):
        assert links(linker, text) == [("Georgia", expected)]


def test_an_encyclopedia_links_an_occupation_but_not_every_word_that_it_has():
    people = {f"person{n}": (f"Anna Q{n}x", "Dutch journalist") for n in range(1100)}
    entities = people | {
        "journalist": ("journalist", "person who collects and reports news"),
        "end": ("end", "position in American football"),
        "netherlands": ("Netherlands", "country in Europe"),
    }
    edges = [(person, other) for person in people for other in ("journalist", "netherlands")]
    assert links(Linker(embedded(entities, edges)), "In the end, a Dutch journalist came.") == [
        ("Dutch", "netherlands"),
        ("journalist", "journalist"),
    ]


def test_an_entity_with_no_description_is_its_name():
    linker = Linker(embedded({name: (name, "") for name in ("Florida", "Justice", "Hall")}))
    text = "Hall means room. We left Florida for Justice, and met Denzel Hall."
    assert links(linker, text) == [("Florida", "Florida"), ("Justice", "Justice")]


@pytest.fixture
def described(cli):
    """The options of a run on one article, with a graph that has descriptions."""
    Path("kg").mkdir()
    Path("kg/triples.tsv").write_text("oslo\tin\tnorway\n")
    Path("kg/labels.tsv").write_text(
        "id\tlabel\tdescription\noslo\tOslo\tcapital of Norway\nnorway\tNorway\tcountry\n"
    )
    corpus = write_jsonl("c.jsonl", [{"title": "Norway", "text": "We flew to Oslo, Norway."}])
    return "--kg", "kg", "--corpus", corpus, "--set", "graph.epochs=1"


def test_export_gives_each_links_confidence_and_the_encoder_is_in_the_fingerprint(cli, described):
    entities = cli("export", "link", *described).json["entities"]
    assert [(e["id"], e["start"], e["end"]) for e in entities] == [
        ("oslo", 11, 15),
        ("norway", 17, 23),
    ]
    assert all(0.5 < entity["confidence"] <= 1 for entity in entities)
    status = cli("status", "--json", "--set", "link.encoder=none").json
    assert status["link"]["note"] == "stale: link.encoder changed"


def test_a_rerun_and_status_load_neither_torch_nor_the_encoder(cli, described, spawn):
    assert cli("run", "link", *described).status == 0
    script = "import sys; from standfirst.cli.main import main; assert not main(['run', 'link']) and not main(['status']); assert not {'torch', 'onnxruntime'} & set(sys.modules)"
    process = spawn(before=("-c", script))
    assert process.wait() == 0, process.stderr.read()


def test_only_a_graph_with_descriptions_needs_the_encoder(cli, described):
    Path("empty").mkdir()
    error = cli("run", "link", *described, "--set", "link.encoder=empty").error
    assert "lacks onnx/model_quantized.onnx" in error and "link.encoder=none" in error
    Path("kg/labels.tsv").write_text("oslo\tOslo\nnorway\tNorway\n")
    assert cli("export", "link", *described, "--set", "link.encoder=empty").json["entities"]
