"""Linking F1 by each document's set of entities, over those that FB15k-237 has."""

import csv
import json
from pathlib import Path

import numpy as np

from standfirst.data.graphs import read_graph
from standfirst.data.graphs.graph import EmbeddedGraph
from standfirst.data.text import sentence_spans
from standfirst.pipeline.linking.linker import Linker
from standfirst.pipeline.stages.graph import graph_row


def linking_f1(data: Path, lowercase: bool = False):
    folder = data / "graphs/fb15k237"
    graph = read_graph(str(folder))
    linker = Linker(EmbeddedGraph(graph_row(graph, np.zeros((len(graph.ids), 1), np.float32), {})))
    with (folder / "labels.tsv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        wikidata = {row["id"]: row["wikidata_id"] for row in rows}
    known, scores = set(wikidata.values()), {}
    for path in sorted((data / "linking").glob("*.jsonl")):
        right = total = 0
        for document in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
            text, (first, last) = document["text"], document["evaluation_span"]
            text = text.lower() if lowercase else text
            mentions = linker.link("", text, sentence_spans(text))
            ours = {
                wikidata.get(m["id"]) for m in mentions if first <= m["start"] and m["end"] <= last
            } & known
            gold = {
                label["entity_id"]
                for label in document["labels"]
                if first <= label["span"][0] and label["span"][1] <= last
            } & known
            right, total = right + len(ours & gold), total + len(ours) + len(gold)
        scores[path.stem] = round(2 * right / total, 3)
    return scores


def quality(data: Path, scratch: Path):
    return {"as_written": linking_f1(data), "lower_cased": linking_f1(data, lowercase=True)}
