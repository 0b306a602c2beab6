"""Linking F1 by each document's set of entities, over those that FB15k-237 has."""

import csv
import json
from collections import Counter
from pathlib import Path

import numpy as np

from standfirst.data.graphs import read_graph
from standfirst.data.graphs.graph import EmbeddedGraph, Graph
from standfirst.data.settings.entities import LinkSettings
from standfirst.data.text import sentence_spans
from standfirst.pipeline.linking.encoder import SentenceEncoder, encoder_folder
from standfirst.pipeline.linking.linker import Linker
from standfirst.pipeline.stages.graph import graph_row

HELD_OUT = "wiki-fair"  # from all fitting and choosing


class Benchmark:
    """FB15k-237, with what is needed to score links against Wikidata's ids."""

    def __init__(self, data: Path):
        self.data, folder = data, data / "graphs/fb15k237"
        self.graph = read_graph(str(folder))
        with (folder / "labels.tsv").open(encoding="utf-8") as file:
            rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
            self.wikidata = {row["id"]: row["wikidata_id"] for row in rows}
        self.known = set(self.wikidata.values())
        self.people = {self.wikidata.get(entity) for entity in _people(folder)}

    def documents(self, name: str):
        lines = (self.data / f"linking/{name}.jsonl").read_text(encoding="utf-8").splitlines()
        return list(map(json.loads, lines))

    def score(self, linker: Linker, name: str, lowercase: bool = False):
        counts = Counter()
        for document in self.documents(name):
            text, (first, last) = document["text"], document["evaluation_span"]
            text = text.lower() if lowercase else text
            mentions = linker.link("", text, sentence_spans(text))
            ours = {
                self.wikidata.get(mention["id"])
                for mention in mentions
                if first <= mention["start"] and mention["end"] <= last
            } & self.known
            gold = {
                label["entity_id"]
                for label in document["labels"]
                if first <= label["span"][0] and label["span"][1] <= last
            } & self.known
            counts.update(right=len(ours & gold), linked=len(ours), gold=len(gold))
            people = ours & self.people
            counts.update(people_right=len(people & gold), people_linked=len(people))
        return {
            "f1": round(2 * counts["right"] / (counts["linked"] + counts["gold"]), 3),
            "precision": round(counts["right"] / max(counts["linked"], 1), 3),
            "recall": round(counts["right"] / counts["gold"], 3),
            "people": f"{counts['people_right']} of {counts['people_linked']}",
        }


def _people(folder: Path):
    """Return the ids of the entities that head one of Freebase's relations of a person."""

    def rows(name):
        return [line.split() for line in (folder / name).read_text().splitlines()[1:]]

    personal = {n for name, n in rows("relation2id.txt") if name.startswith("/people/person/")}
    heads = {head for head, _, relation in rows("train2id.txt") if relation in personal}
    return {entity for entity, number in rows("entity2id.txt") if number in heads}


def without_vectors(graph: Graph):
    return EmbeddedGraph(graph_row(graph, np.zeros((len(graph.ids), 1), np.float32), {}))


def default_encoder():
    return SentenceEncoder(encoder_folder(LinkSettings().encoder))


def quality(data: Path, scratch: Path):
    """The shipped linker on the set that it was not fitted to. fit_linker.py scores the others."""
    benchmark = Benchmark(data)
    linker = Linker(without_vectors(benchmark.graph), encoder=default_encoder())
    return {
        "as_written": {HELD_OUT: benchmark.score(linker, HELD_OUT)},
        "lower_cased": {HELD_OUT: benchmark.score(linker, HELD_OUT, lowercase=True)},
    }
