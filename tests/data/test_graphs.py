import gzip
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from standfirst.data.errors import StandfirstError
from standfirst.data.graphs import read_graph
from standfirst.data.graphs.vectors import read_vectors

TRIPLES = "Q1\tin\tQ2\nQ3\tin\tQ2\n"
LABELS = "id\tlabel\taliases\nQ1\tParis\tCity of Light|Lutetia\nQ2\tFrance\nQ3\tLyon\t\n"
FORMS = {
    "triples": {"triples.tsv": TRIPLES, "labels.tsv": LABELS},
    "gzipped": {"kg.tsv.gz": TRIPLES, "kg.labels.tsv.gz": LABELS},
    "spreadsheet": {
        "Edges.CSV": '\ufeffMy graph;;\r\nSubject;Object;Predicate\r\n"Q1";Q2;in\r\n;;\r\nQ3; Q2; in\r\n',
        "Labels.csv": "\ufeffLabel,ID,Aliases\r\nParis,Q1,City of Light|Lutetia\r\n\r\nFrance,Q2,\r\nLyon,Q3,\r\n",
    },
    "gephi": {
        "edges.csv": "Source,Target,Type,Id,Label,Weight\nQ1,Q2,Directed,0,in,1.0\nQ3,Q2,Directed,1,,1.0\n",
        "nodes.csv": 'Id,Label,Description,Aliases\nQ1,Paris,"A city.\nLarge, old",City of Light|Lutetia\nQ2,France\nQ3,Lyon\n',
    },
    "two columns": {"edges.csv": "Target;Source\nQ2;Q1\nQ2;Q3\n", "labels.tsv": LABELS},
    "wikidata query": {
        "query.csv": "item,itemLabel,itemAltLabel,property,value,valueLabel\n"
        'Q1,Paris,"City of Light, Lutetia",P17,Q2,France\nQ3,Lyon,,P17,Q2,France\n',
    },
    "wikidata labels": {
        "triples.tsv": "?s\t?p\t?o\n" + TRIPLES,
        "labels.csv": 'item,itemLabel,itemAltLabel\nQ1,Paris,"City of Light, Lutetia"\nQ2,France,\nQ3,Lyon,\n',
    },
    "openke": {
        "entity2id.txt": "3\nQ1\t0\nQ2\t1\nQ3\t2\n",
        "relation2id.txt": "1\nin\t0\n",
        "train2id.txt": "2\n0 1 0\n2 1 0\n",
        "labels.tsv": LABELS,
    },
    "wikidata5m": {
        "wikidata5m_transductive_train.txt": TRIPLES,
        "wikidata5m_entity.txt": "Q1\tParis\tCity of Light\tLutetia\nQ2\tFrance\nQ3\tLyon\n",
        "wikidata5m_relation.txt": "in\tis in\n",
    },
}


def write(folder, files):
    for name, text in files.items():
        Path(folder, name).write_bytes(
            gzip.compress(text.encode()) if name.endswith(".gz") else text.encode()
        )
    return str(folder)


def named_edges(graph):
    return [(graph.names[head], graph.names[tail]) for head, _, tail in graph.train]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_graph_by_folder_or_by_file(tmp_path, form):
    expected = [("Paris\tCity of Light\tLutetia", "France"), ("Lyon", "France")]
    assert named_edges(read_graph(write(tmp_path, FORMS[form]))) == expected
    assert named_edges(read_graph(str(tmp_path / next(iter(FORMS[form]))))) == expected


def test_conceptnet_gives_its_english_edges(tmp_path):
    edges = [
        ("/c/en/smelling_salts/n", "/c/en/stimulant/n/wn/artifact"),
        ("/c/fr/sel", "/c/en/salt"),
    ]
    text = "".join(
        f'/a/[/r/IsA/,{a}/,{b}/]\t/r/IsA\t{a}\t{b}\t{{"weight": 1.0}}\n' for a, b in edges
    )
    write(tmp_path, {"assertions.csv.gz": text})
    assert named_edges(read_graph(str(tmp_path / "assertions.csv.gz"))) == [
        ("smelling salts", "stimulant")
    ]


def test_a_pykeen_data_set_is_found_by_name():
    graph = read_graph("nations")
    assert (len(graph.ids), len(graph.train), len(graph.test)) == (14, 1592, 201)
    with pytest.raises(StandfirstError, match="no PyKEEN data set"):
        read_graph("nothing-like-it")


@pytest.mark.parametrize(
    ("files", "place"),
    [
        ({"t.tsv": TRIPLES + "\nQ1\tin\n"}, "t.tsv, line 4"),
        ({"t.tsv": TRIPLES + "a\tb\tc\td\n"}, "t.tsv, line 3"),
        ({"t.tsv": TRIPLES, "labels.tsv": "Q1\tParis\nQ3\tLyon\nQ2\n"}, "labels.tsv, line 3"),
        (FORMS["openke"] | {"train2id.txt": "1\n0 9 0\n"}, "train2id.txt, line 2"),
    ],
)
def test_a_malformed_line_is_reported_with_its_file_and_number(tmp_path, files, place):
    with pytest.raises(StandfirstError, match=place):
        read_graph(write(tmp_path, files))


NAME = st.text(st.sampled_from("xy ,;'é"), max_size=5).map(lambda text: f"e{text}e")


@given(st.lists(st.tuples(NAME, NAME, NAME), min_size=1))
def test_tab_separated_names_are_read_back(triples):
    with tempfile.TemporaryDirectory() as folder:
        graph = read_graph(write(folder, {"t.tsv": "\n".join(map("\t".join, triples))}))
    assert named_edges(graph) == [(head, tail) for head, _, tail in triples]


def test_imported_vectors_follow_the_graphs_order(tmp_path):
    (tmp_path / "v.txt").write_text("2 2\nb 3 4\na 1 2\n")
    np.savez(tmp_path / "v.npz", ids=["b", "a"], vectors=[[3, 4], [1, 2]])
    for name in "v.txt", "v.npz":
        assert read_vectors(tmp_path / name, ["a", "c", "b"]).tolist() == [[1, 2], [0, 0], [3, 4]]


def test_quote_marks_and_header_words_in_plain_triples_are_names(tmp_path):
    text = 'a\tis\t"open\nb\tis\t12"\nhead\tPartOf\ttail\n"Weird Al" Y\tis\tc\n'
    assert named_edges(read_graph(write(tmp_path, {"t.tsv": text}))) == [
        ("a", '"open'),
        ("b", '12"'),
        ("head", "tail"),
        ('"Weird Al" Y', "c"),
    ]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_graph_as_excel_saves_it(tmp_path, encoding):
    (tmp_path / "t.txt").write_bytes("Zoë\tin\tKöln\r\n".encode(encoding))
    assert named_edges(read_graph(str(tmp_path))) == [("Zoë", "Köln")]
