"""`standfirst neighbours`: the entities nearest to one, to see whether the vectors make sense."""

import difflib
from argparse import Namespace

import faiss
import numpy as np

from standfirst.data.errors import StandfirstError
from standfirst.data.graphs.graph import EmbeddedGraph
from standfirst.display import print_json, print_text, table
from standfirst.workspace import Workspace


def main(args: Namespace) -> None:
    workspace = Workspace.from_arguments(args)
    workspace.run(plan := workspace.plan(), "graph")
    graph = plan.graph()
    assert graph is not None
    entity, ids, labels = _find(graph, args.entity), graph.value("ids"), graph.value("labels")
    squares, nearest = faiss.knn(
        graph.vectors[[entity]], graph.vectors, min(args.top + 1, len(ids))
    )
    rows = [
        {"id": ids[other], "label": labels[other], "distance": float(square) ** 0.5}
        for square, other in zip(squares[0], nearest[0], strict=True)
        if other != entity
    ][: args.top]
    if args.json:
        print_json({"id": ids[entity], "label": labels[entity], "neighbours": rows})
    else:
        print_text(f"{labels[entity]} ({ids[entity]})")
        print_text(table(["id", "label", "distance"], (list(row.values()) for row in rows)))


def _find(graph: EmbeddedGraph, name: str) -> int:
    """By id, then by label, then by alias; among namesakes, the one with the most edges."""
    ids, labels, wanted = graph.value("ids"), graph.value("labels"), name.casefold()
    if name in ids:
        return int(ids.index(name))
    degree = np.bincount(graph.edges.ravel(), minlength=len(ids))
    for names in [[label] for label in labels], graph.value("aliases"):
        if found := [index for index, own in enumerate(names) if wanted in map(str.casefold, own)]:
            return max(found, key=lambda entity: int(degree[entity]))
    hint = "".join(f"; did you mean {near}?" for near in difflib.get_close_matches(name, labels, 1))
    raise StandfirstError(f"the graph has no entity {name}{hint}")
