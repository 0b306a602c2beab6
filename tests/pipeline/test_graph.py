from pathlib import Path

import numpy as np
import pytest
import torch
from builders import write_jsonl
from pykeen.evaluation import RankBasedEvaluator
from pykeen.nn.modules import TransEInteraction

import standfirst
from standfirst.data.graphs import read_graph
from standfirst.data.graphs.graph import Graph
from standfirst.data.settings.entities import GraphSettings
from standfirst.pipeline.transe import ranking
from standfirst.pipeline.transe.training import TransETraining, train_transe

SETTINGS = GraphSettings(dim=16, epochs=6, negatives=32, batch_size=128)


@pytest.fixture
def grid(tmp_path):
    """A grid is exactly what translations can represent."""
    steps = {"east": (1, 0), "north": (0, 1), "west": (-1, 0), "south": (0, -1), "diagonal": (1, 1)}
    cells = [(x, y) for x in range(22) for y in range(22)]
    lines = [
        f"{x}-{y}\t{name}\t{x + dx}-{y + dy}\n"
        for x, y in cells
        for name, (dx, dy) in steps.items()
    ]
    (tmp_path / "grid.tsv").write_text("".join(lines))
    return str(tmp_path / "grid.tsv")


def test_the_vectors_predict_held_out_links_and_neighbours_make_sense(cli, grid):
    report = cli(
        "export", "graph", "--kg", grid, "--set", "graph.dim=16", "--set", "graph.batch_size=64"
    ).json
    assert (
        report["triples"] == 5 * 22 * 22 and report["hits_at_10"] > 0.7 and report["mrr"] > 0.1
    )  # Chance is 0.01.
    nearest = cli("neighbours", "10-10", "--top", "3", "--json").json["neighbours"]
    assert [max(abs(int(n) - 10) for n in row["id"].split("-")) <= 2 for row in nearest] == [
        True
    ] * 3
    assert "did you mean" in cli("neighbours", "10-100").error


def test_scores_are_filtered_ranks_under_pykeens_own_transe(grid):
    training = TransETraining(read_graph(grid), SETTINGS)
    next(training.epochs())
    entities, relations = (
        r[0]().detach()
        for r in (training.model.entity_representations, training.model.relation_representations)
    )
    known, score, ranks = set(map(tuple, training.known.tolist())), TransEInteraction(p=2), []
    for h, r, t in training.test.tolist():
        for scores, true, triple in [
            (score(entities[h], relations[r], entities), t, lambda e, h=h, r=r: (h, r, e)),
            (score(entities, relations[r], entities[t]), h, lambda e, r=r, t=t: (e, r, t)),
        ]:
            better = torch.nonzero(scores > scores[true]).flatten().tolist()
            ranks.append(1 + sum(triple(entity) not in known for entity in better))
    assert training.scores(training.test)["mrr"] == pytest.approx(
        np.mean(1 / np.array(ranks)), abs=1e-3
    )
    assert not set(map(tuple, training.test.tolist())) & set(map(tuple, training.train.tolist()))


def test_training_resumes_to_the_same_vectors(grid, tmp_path):
    graph = read_graph(grid)
    interrupted = TransETraining(graph, SETTINGS)
    next(interrupted.epochs())
    interrupted.save(tmp_path / "state")
    np.testing.assert_array_equal(
        *(train_transe(graph, SETTINGS, tmp_path / name)[0] for name in ("state", "fresh"))
    )


def test_validation_stops_training(grid):
    assert (
        len(
            list(
                TransETraining(
                    read_graph(grid), SETTINGS.model_copy(update={"epochs": 300})
                ).epochs()
            )
        )
        < 100
    )


def test_a_large_graph_is_cut_to_the_mentions_and_their_neighbours(cli):
    far = "".join(f"Hub\tnear\tPlace{number}\n" for number in range(30))
    Path("kg.tsv").write_text(
        far + "Paris\tin\tFrance\nLyon\tin\tFrance\nsmelling salt\tis\tdrug\n"
    )
    corpus = write_jsonl(
        "c.jsonl", [{"text": "They sell smelling salts in Paris.", "split": "train"}]
    )
    assert (
        cli(
            "run", "graph", "--kg", "kg.tsv", "--corpus", corpus, "--set", "graph.max_entities=10"
        ).status
        == 0
    )
    assert standfirst.open_stage("graph")["ids"][0].as_py() == [
        "Paris",
        "France",
        "smelling salt",
        "drug",
    ]


def test_the_corpus_graph_holds_nothing_from_summaries_or_other_splits(cli):
    rows = [
        {
            "text": "The dogs met Ada Lovelace in London.",
            "summary": "A zebra in Oslo.",
            "split": "train",
        },
        {"text": "The cats met in Paris.", "summary": "A lion in Rome.", "split": "test"},
    ]
    assert cli("run", "graph", "--corpus", write_jsonl("c.jsonl", rows)).status == 0
    assert sorted(standfirst.open_stage("graph")["labels"][0].as_py()) == [
        "Ada Lovelace",
        "London",
        "dog",
    ]


def test_imported_vectors_are_stored_as_they_are(cli):
    Path("kg.tsv").write_text("a\tr\tb\n")
    Path("v.vec").write_text("b 3 4\na 1 2\n")
    assert (
        cli("export", "graph", "--kg", "kg.tsv", "--set", "graph.vectors=v.vec").json["mrr"] is None
    )
    assert standfirst.open_stage("graph")["vectors"][0].as_py() == [[1, 2], [3, 4]]


def test_ranks_are_those_of_pykeens_evaluator_over_several_blocks(grid, monkeypatch):
    monkeypatch.setattr(ranking, "_QUERIES_AT_ONCE", 50)
    monkeypatch.setattr(ranking, "_CANDIDATES_AT_ONCE", 100)
    graph = read_graph(grid)
    graph.train[:, 1] %= 2  # Each query then has several answers to filter.
    training = TransETraining(graph, SETTINGS)
    next(training.epochs())
    theirs = RankBasedEvaluator().evaluate(
        training.model, training.test, 32, additional_filter_triples=training.known, use_tqdm=False
    )
    expected = {"mrr": theirs.get_metric("mrr"), "hits_at_10": theirs.get_metric("hits@10")}
    assert training.scores(training.test) == pytest.approx(expected, abs=1e-4)


def test_scoring_takes_no_more_memory_for_more_entities():
    def largest_allocation(entities):
        names = list(map(str, range(entities)))
        triples = np.random.default_rng(0).integers(0, [entities, 3, entities], (400, 3), np.int32)
        training = TransETraining(Graph(names, names, names, triples), SETTINGS)
        with torch.profiler.profile(profile_memory=True) as profile:
            training.scores(training.test)
        return max(event.self_cpu_memory_usage for event in profile.events())

    assert largest_allocation(40_000) == largest_allocation(10_000)


@pytest.mark.parametrize("form", ["conceptnet", "one file", "split files"])
def test_a_repeated_triple_is_on_one_side_of_the_hold_out(tmp_path, form):
    edges = [(f"a{number}", f"b{number % 7}") for number in range(200)]
    if form == "conceptnet":  # Its word senses become one triple.
        lines = [
            f"/a/[]\t/r/IsA\t/c/en/{h}/{sense}\t/c/en/{t}\t{{}}\n"
            for h, t in edges
            for sense in "nv"
        ]
    else:
        lines = [f"{head}\tis\t{tail}\n" for head, tail in edges] * 2
    (tmp_path / "train.tsv").write_text("".join(lines))
    if form == "split files":
        (tmp_path / "valid.tsv").write_text("".join(lines[:9]) + "a1\tis\ta2\n")
        (tmp_path / "test.tsv").write_text("".join(lines[5:20]) + "a1\tis\ta2\na2\tis\ta3\n")
    training = TransETraining(read_graph(str(tmp_path)), SETTINGS)
    parts = [part.tolist() for part in (training.train, training.valid, training.test)]
    triples = [tuple(triple) for part in parts for triple in part]
    assert all(parts) and len(triples) == len(set(triples)) == len(training.known.unique(dim=0))


def test_a_cut_graph_holds_nothing_for_held_out_articles(cli):
    def kept(oslo_split):
        rows = [{"text": f"Day {day} in Paris.", "split": "train"} for day in range(20)]
        rows += [{"text": "They met in Rome.", "split": "validation"}]
        rows += [{"text": "They met in Oslo.", "split": oslo_split}]
        given = "--corpus", write_jsonl("c.jsonl", rows), "--set", "graph.max_entities=5"
        assert cli("run", "graph", "--kg", "kg.tsv", *given).status == 0
        return standfirst.open_stage("graph")["ids"][0].as_py()

    Path("kg.tsv").write_text("Paris\tin\tFrance\nOslo\tin\tNorway\nRome\tin\tItaly\n")
    assert kept("train") == ["Paris", "France", "Oslo", "Norway"]
    assert kept("test") == ["Paris", "France"]  # though the change is too small for a rebuild
