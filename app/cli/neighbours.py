"""`standfirst neighbours`: the entities nearest to one, to see whether the vectors make sense."""

import difflib
from argparse import ArgumentParser, Namespace

import numpy as np

from standfirst.cli.options import (
    add_json_option,
    add_work_options,
    open_workspace,
    positive,
)
from standfirst.data.errors import StandfirstError
from standfirst.data.graphs.graph import EmbeddedGraph
from standfirst.display import print_json, print_text, table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("entity", help="its id, label or alias")
    parser.add_argument("--top", type=positive, default=10, metavar="K")
    add_work_options(parser)
    add_json_option(parser)


def main(args: Namespace) -> None:
    workspace = open_workspace(args)
    pipeline = workspace.pipeline()
    workspace.run(pipeline, "graph")
    graph = pipeline.upstream.graph()
    assert graph is not None
    entity, ids, labels = _find(graph, args.entity), graph.value("ids"), graph.value("labels")
    distances = np.linalg.norm(graph.vectors - graph.vectors[entity], axis=1)
    nearest = [other for other in distances.argsort()[: args.top + 1] if other != entity]
    rows = [
        {"id": ids[other], "label": labels[other], "distance": float(distances[other])}
        for other in nearest[: args.top]
    ]
    if args.json:
        print_json({"id": ids[entity], "label": labels[entity], "neighbours": rows})
    else:
        print_text(f"{labels[entity]} ({ids[entity]})")
        print_text(table(["id", "label", "distance"], (list(row.values()) for row in rows)))


def _find(graph: EmbeddedGraph, name: str) -> int:
    """Find an entity by id, label or alias; among namesakes, the one with the most edges."""
    ids, labels, wanted = graph.value("ids"), graph.value("labels"), name.casefold()
    if name in ids:
        return int(ids.index(name))
    degree = np.bincount(graph.edges.ravel(), minlength=len(ids))
    for names in [[label] for label in labels], graph.value("aliases"):
        folded = (map(str.casefold, entity_names) for entity_names in names)
        if found := [entity for entity, spellings in enumerate(folded) if wanted in spellings]:
            return max(found, key=lambda entity: int(degree[entity]))
    hint = "".join(f"; did you mean {near}?" for near in difflib.get_close_matches(name, labels, 1))
    raise StandfirstError(f"the graph has no entity {name}{hint}")
