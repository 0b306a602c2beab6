"""`standfirst export`: a stage's rows as JSON Lines, under the names that the corpus gave."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import Any

from standfirst.data.detections import Detection
from standfirst.data.store.rows import Rows
from standfirst.display import print_json
from standfirst.pipeline.plan import Plan, require_stage
from standfirst.pipeline.stages.vision import vision_inputs
from standfirst.workspace import Workspace

_Rows = Iterator[dict[str, Any]]


def main(args: Namespace) -> None:
    require_stage(args.stage, _EXPORTS)
    workspace = Workspace.from_arguments(args)
    workspace.run(plan := workspace.plan(), args.stage)
    for row in _EXPORTS[args.stage](plan):
        print_json(row)


def _ingest(plan: Plan) -> _Rows:
    images = "images", "captions", "more_captions", "gold_images", "missing_images"
    return plan.ingested.read("id", "split", "subset", "title", "text", "summary", *images)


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
        keys = [sample.article.image_keys[index] for index in sample.images]
        for index, key, embedding in zip(
            sample.images, keys, shards.vision.tensors(keys, "embedding"), strict=True
        ):
            yield {
                "image": sample.article.images[index],
                "key": key,
                "embedding": embedding.tolist(),
            }


def _teacher(plan: Plan) -> _Rows:
    shards = plan.shards()
    for labelled in shards.labelled_samples(shards.corpus):
        sample = labelled.sample
        images = [sample.article.images[index] for index in sample.images]
        yield {
            "id": sample.article.id,
            "images": images,
            **({"summary": labelled.teacher} if images else {}),
            **sample.teacher,
        }


def _ocr(plan: Plan) -> _Rows:
    for image, found in _detections(plan, "ocr"):
        tokens = [{"text": f.text, "box": box, "confidence": round(f.score, 4)} for f, box in found]
        yield {"image": image, "tokens": tokens}


def _faces(plan: Plan) -> _Rows:
    for image, found in _detections(plan, "faces"):
        faces = [{"name": f.text, "box": box, "score": round(f.score, 4)} for f, box in found]
        yield {"image": image, "faces": faces}


def _regions(plan: Plan) -> _Rows:
    """The objects' boxes, as shares of the sides. The features are in the shards."""
    shards = plan.shards()
    for key, name in _images(plan):
        if row := shards.regions_of(key):
            yield {"image": name, "boxes": row.boxes.tolist()}


def _image_link(plan: Plan) -> _Rows:
    shards = plan.shards()
    for key, name in _images(plan):
        mentions = shards.image_mentions(shards.detections.leading(key))
        yield {"image": name, "entities": [{"id": m["id"], "label": m["label"]} for m in mentions]}


def _detections(plan: Plan, stage: str) -> Iterator[tuple[str, list[tuple[Detection, list[int]]]]]:
    """Each finding with its box in the pixels of the upright image."""
    detections = plan.detections(stage)
    for key, name in _images(plan):
        if row := detections.rows.get(stage, Rows()).get(key):
            sides = row["size"][0].as_py() * 2
            yield (
                name,
                [
                    (f, [round(share * side) for share, side in zip(f.box, sides, strict=True)])
                    for f in detections.of(key)
                ],
            )


def _images(plan: Plan) -> Iterable[tuple[str, str]]:
    """Each key with each of its names, once."""
    images = vision_inputs(plan.ingested, plan.recipe.vision.max_images)
    return dict.fromkeys((key, image.name) for key, image in images)


_EXPORTS = {
    "ingest": _ingest,
    "graph": _graph,
    "link": _link,
    "vision": _vision,
    "teacher": _teacher,
    "ocr": _ocr,
    "faces": _faces,
    "regions": _regions,
    "image_link": _image_link,
}
