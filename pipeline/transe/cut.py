"""Cutting a graph that is too large to train down to a corpus's mentions and their neighbours."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from standfirst.data.corpus import Corpus
from standfirst.data.graphs.graph import Graph, Triples
from standfirst.data.progress import counted
from standfirst.data.settings.entities import GraphSettings
from standfirst.pipeline.linking.aliases import AliasIndex
from standfirst.pipeline.linking.words import Passage, Reader, fold


def is_too_large(graph: Graph, settings: GraphSettings) -> bool:
    return len(graph.ids) > settings.max_entities or len(graph.train) > settings.max_triples


def cut_graph(graph: Graph, corpus: Corpus | None, settings: GraphSettings) -> Graph:
    """Keep the entities that `corpus` mentions, and their neighbours.

    It must have training articles only. With no mentions, the best connected entities are kept.
    """
    heads, tails, size = graph.train[:, 0], graph.train[:, 2], len(graph.ids)
    degree = np.bincount(heads, minlength=size) + np.bincount(tails, minlength=size)
    mentions = _count_mentions(graph, corpus) if corpus else np.zeros(size)
    mentioned = mentions > 0 if mentions.any() else degree > 0
    ties = np.bincount(heads, mentioned[tails], size) + np.bincount(tails, mentioned[heads], size)
    ranked = np.lexsort((-degree, -ties, -mentions))[: settings.max_entities]
    kept = np.sort(ranked[mentioned[ranked] | (ties[ranked] > 0)])
    numbers = np.full(size, -1, np.int32)
    numbers[kept] = np.arange(len(kept))

    def among_kept(triples: Triples) -> Triples:
        triples = triples[(numbers[triples[:, 0]] >= 0) & (numbers[triples[:, 2]] >= 0)]
        if len(triples) > settings.max_triples:  # Those between mentioned entities go last.
            ends = mentioned[triples[:, ::2]].sum(1)
            luck = np.random.default_rng(settings.seed).random(len(triples))
            triples = triples[np.argsort(-(ends + luck))[: settings.max_triples]]
        triples[:, ::2] = numbers[triples[:, ::2]]
        return triples

    ids, names, descriptions = (
        [column[entity] for entity in kept]
        for column in (graph.ids, graph.names, graph.descriptions)
    )
    return Graph(ids, names, descriptions, *map(among_kept, (graph.train, graph.valid, graph.test)))


def _count_mentions(graph: Graph, corpus: Corpus) -> NDArray[Any]:
    """Count the passages in which each entity may be meant."""
    reader = Reader()

    def passages(purpose: str) -> Iterator[Passage]:
        for row in counted(
            corpus.read("title", "text", "sentences"), purpose, len(corpus), "articles"
        ):
            yield reader.read(row["title"], [])
            yield reader.read(row["text"], row["sentences"])

    # Most of a large graph's names have a word that the corpus lacks, and need no index.
    words = {word for passage in passages("vocabulary") for word in passage.words}
    vocabulary = {piece for word in words for piece in f"{word.key} {word.singular}".split()}
    possible = (
        (entity, names)
        for entity, names in enumerate(counted(graph.names, "names", len(graph.ids), "entities"))
        if any(
            vocabulary.issuperset(fold(name.partition("(")[0]).split()[:2])
            for name in names.split("\t")
        )
    )
    index, counts = AliasIndex(possible, name_parts=False), np.zeros(len(graph.ids))
    for passage in passages("mentions"):
        matches = (m for start in index.openings(passage) for m in index.matches_at(passage, start))
        counts[list({candidate.entity for m in matches for candidate in m.candidates})] += 1
    return counts
