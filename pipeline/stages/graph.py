"""`graph`: one row, with a graph's entities, TransE vectors and link-prediction scores."""

import heapq
import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from standfirst.data.corpus import Corpus
from standfirst.data.errors import StandfirstError
from standfirst.data.graphs import graph_files, read_graph
from standfirst.data.graphs.graph import Graph
from standfirst.data.graphs.vectors import read_vectors
from standfirst.data.progress import counted
from standfirst.data.settings.entities import GraphSettings
from standfirst.data.store.keys import digest, digest_file
from standfirst.data.store.rows import Rows, tensor_column
from standfirst.pipeline.plan import Plan
from standfirst.pipeline.stage import Exported, Keyed, Stage
from standfirst.pipeline.upstream import Upstream

log = logging.getLogger(__name__)
FROM_CORPUS = "corpus"
_SKETCH = 1000
_MOST_ARTICLES = 20_000  # that a graph is built from


@dataclass(frozen=True)
class GraphSource:
    key: str
    kg: str | None
    identity: str  # of the graph's files, or FROM_CORPUS
    corpus: Corpus | None  # its training articles
    sketch: list[str]  # their smallest text keys: a sample that tells how much they changed
    state: Path  # where training keeps its last epoch


def kg_identity(kg: str | None) -> str:
    if kg is None:
        return FROM_CORPUS
    files = {
        role: list(map(digest_file, paths)) for role, paths in graph_files(kg).items() if paths
    }
    return digest(files or kg.lower())


def graph_source(
    kg: str | None,
    corpus: Corpus | None,
    built: Rows,
    last_key: str | None,
    settings: GraphSettings,
    folder: Path,
) -> GraphSource:
    """Return the graph that is wanted: one already built, if it still fits the corpus.

    Only training articles shape a graph. One that was made from them, or cut to them, outlives
    small changes. Otherwise one new article would retrain the vectors and relink all the others.
    """
    if kg is None and corpus is None:
        raise StandfirstError("no graph and no corpus: give --kg PATH or --corpus PATH")
    identity = kg_identity(kg)
    training = None if corpus is None else corpus.split("train")
    texts = _text_keys(training)
    held_out = _text_keys(corpus) - texts
    sketch = heapq.nsmallest(_SKETCH, texts)
    key = digest(identity, sorted(texts))
    for row in built.read(np.arange(len(built)), ["key", "source", "sketch"]):
        still_fits = row["sketch"] is None or (
            row["key"] == last_key
            and held_out.isdisjoint(row["sketch"])
            and _changed(row["sketch"], sketch) < settings.rebuild_after
        )
        if row["source"] == identity and still_fits:
            key = row["key"]
    return GraphSource(key, kg, identity, training, sketch, folder / f"{key}.training")


def _text_keys(corpus: Corpus | None) -> set[str]:
    return {row["text_key"] for row in corpus.read("text_key")} if corpus else set()


def _changed(before: list[str], now: list[str]) -> float:
    sample = heapq.nsmallest(_SKETCH, {*before, *now})
    return 1 - len(set(sample).intersection(before, now)) / max(len(sample), 1)


@dataclass
class GraphStage(Stage):
    options: GraphSettings

    name = "graph"
    version = 1
    group = "entities"
    unit = "graphs"
    one_row_a_shard = True
    typical_row = (120, 15_000_000)

    @classmethod
    def is_wanted(cls, plan: Plan) -> bool:
        return plan.builds_graph

    @classmethod
    def has_input(cls, upstream: Upstream) -> bool:
        return upstream.plan.builds_graph

    @classmethod
    def create(cls, upstream: Upstream) -> Self:
        return cls(upstream.plan.recipe.graph)

    def inputs(self, upstream: Upstream) -> Keyed:
        plan = upstream.plan
        store = self.store(plan)
        source = graph_source(
            plan.kg, upstream.ingested, store.rows(), plan.graph_key, self.options, store.folder
        )
        return [(source.key, source)]

    def provide(self, upstream: Upstream) -> Upstream:
        key = upstream.statuses[self.name].wanted[0].decode()
        shard = upstream.stores[self.name].shard_with(key)
        return replace(upstream, built_graph=(key, shard)) if shard else upstream

    @classmethod
    def describe(cls, upstream: Upstream) -> str | None:
        if not (graph := upstream.graph()):
            return None
        report = graph.report()
        line = "graph: {entities:,} entities, {triples:,} triples"
        if report["mrr"] is not None:
            line += "; held-out MRR {mrr:.3f}, Hits@10 {hits_at_10:.3f}"
        return line.format(**report)

    @classmethod
    def export(cls, upstream: Upstream) -> Exported:
        if graph := upstream.graph():
            yield graph.report()

    def settings(self) -> dict[str, Any]:
        settings = self.options.model_dump(exclude={"rebuild_after"})
        if path := self.options.vectors:
            if not Path(path).is_file():
                raise StandfirstError(f"graph.vectors: {path} does not exist")
            settings["vectors"] = digest_file(Path(path))
        return {f"graph.{name}": value for name, value in settings.items()}

    def compute(self, prepared: list[GraphSource]) -> pa.RecordBatch:
        (source,) = prepared
        graph, fits_any_corpus = self.read(source)
        scores: dict[str, float | None] = {"mrr": None, "hits_at_10": None}
        if self.options.vectors:
            vectors = read_vectors(Path(self.options.vectors), graph.ids)
        elif len(graph.train):
            from standfirst.pipeline.transe.training import train_transe

            vectors, scores = train_transe(graph, self.options, source.state)
            source.state.unlink()
        else:
            vectors = np.zeros((len(graph.ids), self.options.dim), np.float32)
        sketch = pa.array([None if fits_any_corpus else source.sketch], pa.list_(pa.string()))
        return (
            graph_row(graph, vectors, scores)
            .append_column("source", [source.identity])
            .append_column("sketch", sketch)
        )

    def read(self, source: GraphSource) -> tuple[Graph, bool]:
        """Return the graph, and whether it is the same for any corpus."""
        from standfirst.pipeline.transe.corpus_graph import graph_from_articles
        from standfirst.pipeline.transe.cut import cut_graph, is_too_large

        if source.kg is None:
            assert source.corpus is not None
            order = np.argsort([row["text_key"] for row in source.corpus.read("text_key")])
            sample = source.corpus.take(order[:_MOST_ARTICLES])
            articles = counted(sample.articles(), "terms", len(sample), "articles")
            return graph_from_articles(articles), False
        graph = read_graph(source.kg)
        if not is_too_large(graph, self.options):
            return graph, True
        cut = cut_graph(graph, source.corpus, self.options)
        log.info(f"graph: cut from {len(graph.ids):,} entities to {len(cut.ids):,}")
        return cut, False


def graph_row(graph: Graph, vectors: Any, scores: dict[str, float | None]) -> pa.RecordBatch:
    def whole(values: pa.Array) -> pa.Array:
        return pa.LargeListArray.from_arrays([0, len(values)], values)

    names = [list(dict.fromkeys(names.split("\t"))) for names in graph.names]
    edges = graph.all_triples()[:, ::2]
    return pa.record_batch(
        {
            "entities": [len(graph.ids)],
            "triples": [len(edges)],
            **{name: pa.array([score], pa.float64()) for name, score in scores.items()},
            "identity": [digest(graph.ids, graph.names, graph.descriptions, edges.tobytes())],
            "ids": whole(pa.array(graph.ids, pa.string())),
            "labels": whole(pa.array([label for label, *_ in names], pa.string())),
            "aliases": whole(pa.array([aliases for _, *aliases in names], pa.list_(pa.string()))),
            "descriptions": whole(pa.array(graph.descriptions, pa.string())),
            "edges": whole(tensor_column(edges)),
            "vectors": whole(tensor_column(vectors)),
        }
    )
