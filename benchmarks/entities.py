"""The `graph` and `link` stages: quality, speed, and a very large graph."""

import json
import time
from pathlib import Path

import numpy as np
from measure import standfirst

from standfirst.data.graphs import read_graph
from standfirst.data.settings.entities import GraphSettings

RACE_MRR, RACE_SECONDS = 0.20, 90


def transe(data: Path, scratch: Path):
    run = standfirst("export", "graph", "--kg", data / "graphs/fb15k237", "--work", scratch)
    return json.loads(run.output) | run.figures()


def race_to_mrr(data: Path, scratch: Path):
    """Training time until validation MRR reaches 0.20, checked after each epoch."""
    from pykeen.evaluation import RankBasedEvaluator
    from pykeen.models import TransE
    from pykeen.training import SLCWATrainingLoop
    from pykeen.triples import CoreTriplesFactory

    from standfirst.pipeline.transe.training import TransETraining

    graph = read_graph(str(data / "graphs/fb15k237"))
    training, started = TransETraining(graph, GraphSettings()), time.perf_counter()
    mrr = next(mrr for mrr in training.epochs() if mrr >= RACE_MRR)
    ours = {"seconds": round(time.perf_counter() - started, 1), "mrr": round(mrr, 3)}

    factory = CoreTriplesFactory.create(training.train, len(graph.ids))
    model = TransE(triples_factory=factory, embedding_dim=200, random_seed=0)
    loop, seconds, epochs, mrr = (
        SLCWATrainingLoop(model=model, triples_factory=factory),
        0.0,
        0,
        0.0,
    )
    while mrr < RACE_MRR and seconds < RACE_SECONDS:
        started, epochs = time.perf_counter(), epochs + 1
        loop.train(factory, num_epochs=epochs, continue_training=epochs > 1, use_tqdm=False)
        seconds += time.perf_counter() - started
        result = RankBasedEvaluator().evaluate(
            model, training.valid[:300], 8, additional_filter_triples=training.known, use_tqdm=False
        )
        mrr = result.get_metric("mrr")
    return {"ours": ours, "pykeen_defaults": {"seconds": round(seconds, 1), "mrr": round(mrr, 3)}}


def link_speed(data: Path, scratch: Path, articles: int = 20_000):
    """The whole command, on full-length CNN articles that are made distinct by a title."""
    texts = [json.loads(line)["text"] for line in (data / "news/cnn_train_1000.jsonl").open()]
    with (scratch / "news.jsonl").open("w") as file:
        for number in range(articles):
            print(
                json.dumps({"title": f"Report {number}", "text": texts[number % 1000]}), file=file
            )
    figures = {}
    for graph in "fb15k237", "conceptnet100k":
        options = "--work", scratch, "--kg", data / "graphs" / graph, "--set", "graph.epochs=1"
        standfirst("run", "graph", "--corpus", scratch / "news.jsonl", *options)
        figures[graph] = {
            "articles_a_second": round(articles / standfirst("run", "link", *options).seconds)
        }
    return figures


def largest_trained_graph(data: Path, scratch: Path):
    """The whole command on as many entities as `graph.max_entities` allows, for two epochs."""
    entities = GraphSettings().max_entities
    tails = (np.random.default_rng(0).random(entities) ** 4 * entities).astype(int).tolist()
    lines = (f"Q{head}\tP{tail % 100}\tQ{tail}\n" for head, tail in enumerate(tails))
    (scratch / "graph.tsv").write_text("".join(lines))
    given = "--kg", scratch / "graph.tsv", "--work", scratch / "work", "--set", "graph.epochs=2"
    run = standfirst("export", "graph", *given)
    return json.loads(run.output) | run.figures()


def large_graph(data: Path, scratch: Path, triples: int = 20_000_000, entities: int = 5_000_000):
    """Reading and cutting. Imported vectors stand in for training, which is timed elsewhere."""
    rng, folder = np.random.default_rng(0), scratch / "graph"
    folder.mkdir()
    corpus = data / "news/cnn_train_1000.jsonl"
    words = sorted(
        {w for line in corpus.open() for w in json.loads(line)["text"].split() if w.isalpha()}
    )
    with (folder / "labels.tsv").open("w") as file:
        pairs = rng.integers(len(words), size=(entities, 2)).tolist()
        file.writelines(f"Q{n}\t{words[a]} {words[b]}\n" for n, (a, b) in enumerate(pairs))
    with (folder / "triples.tsv").open("w") as file:
        for _ in range(triples // 100_000):
            rows = (rng.random((100_000, 3)) ** [1, 1, 4] * [entities, 800, entities]).astype(int)
            file.writelines(f"Q{h}\tP{r}\tQ{t}\n" for h, r, t in rows.tolist())
    (scratch / "vectors.txt").write_text("".join(f"Q{n} 0 1\n" for n in range(1000)))
    vectors = f"graph.vectors={scratch / 'vectors.txt'}"
    run = standfirst(
        "export",
        "graph",
        "--kg",
        folder,
        "--corpus",
        corpus,
        "--work",
        scratch / "work",
        "--set",
        vectors,
    )
    return json.loads(run.output) | run.figures()
