"""`standfirst export`: a stage's rows as JSON Lines, under the names that the corpus gave."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from standfirst.data.errors import StandfirstError
from standfirst.display import print_json
from standfirst.pipeline.plan import Plan
from standfirst.project import Project

_Rows = Iterator[dict[str, Any]]


def main(args: Namespace) -> None:
    if args.stage not in _EXPORTS:
        raise StandfirstError(f"no stage {args.stage}: choose from {', '.join(_EXPORTS)}")
    project = Project.from_arguments(args)
    project.run(plan := project.plan(), args.stage)
    for row in _EXPORTS[args.stage](plan):
        print_json(row)


def _ingest(plan: Plan) -> _Rows:
    columns = "id split subset title text summary images captions gold_images missing_images"
    return plan.shards().corpus.read(*columns.split())


def _graph(plan: Plan) -> _Rows:
    if graph := plan.graph():
        yield graph.report()


def _link(plan: Plan) -> _Rows:
    shards = plan.shards()
    return (
        {"id": s.article.id, "entities": s.text_entities()} for s in shards.samples(shards.corpus)
    )


def _vision(plan: Plan) -> _Rows:
    """The teacher's embedding. The visual tokens are too large for JSON: open the shards."""
    shards = plan.shards()
    for sample in shards.samples(shards.corpus):
        keys = [sample.article.image_keys[at] for at in sample.images]
        for at, key, embedding in zip(
            sample.images, keys, shards.vision.tensors(keys, "embedding"), strict=True
        ):
            yield {"image": sample.article.images[at], "key": key, "embedding": embedding.tolist()}


def _teacher(plan: Plan) -> _Rows:
    shards = plan.shards()
    for sample in shards.samples(shards.corpus):
        images = [sample.article.images[at] for at in sample.images]
        yield {"id": sample.article.id, "images": images, **sample.teacher}


_EXPORTS = {
    "ingest": _ingest,
    "graph": _graph,
    "link": _link,
    "vision": _vision,
    "teacher": _teacher,
}
