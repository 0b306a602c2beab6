"""Scoring a captioner, beside copying the caption of the nearest training photo."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from standfirst.caption import caption_shards, captions, load_writer
from standfirst.data.captioned_images import CaptionedImage, captioned_images
from standfirst.data.errors import StandfirstError
from standfirst.data.samples import Shards
from standfirst.display import with_interval
from standfirst.evaluate.saving import Scoreboard, save_evaluation
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.metrics.captions import METRICS, CaptionScorer
from standfirst.model.metrics.statistics import interval
from standfirst.pipeline.stages.vision import vision_inputs
from standfirst.report.cards import caption_card
from standfirst.results import Caption
from standfirst.workspace import Workspace

log = logging.getLogger(__name__)
_MOST_NEIGHBOURS = 200_000


def evaluate_captions(
    workspace: Workspace, checkpoint: Checkpoint, page: Path | None
) -> dict[str, Any]:
    recipe = workspace.work.recipe(checkpoint.info.recipe)
    workspace.run(plan := workspace.plan(recipe), "ingest")
    corpus = plan.ingested
    splits, split = captioned_images(corpus, recipe.vision.max_images), recipe.eval.split
    if split == "test" and not splits["test"] and splits["validation"]:  # as in COCO and TextCaps
        log.warning("no test image has a caption, so this scores the validation split")
        split = "validation"
    if not splits[split]:
        raise StandfirstError(
            f"the corpus has no {split} image with a caption that is not also in an earlier split: "
            "see the setting eval.split, or use `standfirst caption`"
        )
    plan.corpus = corpus.split(split)
    shards = caption_shards(plan, checkpoint)
    written = dict(captions(load_writer(checkpoint), shards, (i.key for i in splits[split])))
    if not (images := [image for image in splits[split] if image.key in written]):
        raise StandfirstError(f"no {split} image could be decoded: see `standfirst failed`")
    people = shards.detections.gallery.people if shards.detections.gallery else []
    scorer = CaptionScorer([image.captions for image in images], people)
    scores, ciders = scorer([written[image.key] for image in images])
    copied = _nearest_captions(shards, splits["train"], images)
    rows = [
        {"image": i.name, "caption": written[i.key], "references": i.captions, "cider": cider}
        for i, cider in zip(images, ciders, strict=True)
    ]
    report = {
        **scores,
        "intervals": {"cider": interval(np.array(ciders))},
        "baselines": {"nearest_photo": scorer(copied)[0]} if copied else {},
        "split": split,
        "images": len(images),
        "notes": scorer.notes,
        "checkpoints": [str(checkpoint.folder)],
    }
    for note in scorer.notes:
        log.warning(note)
    stored = dict(vision_inputs(shards.corpus, shards.max_images))

    def card(index: int, in_full: bool) -> str:
        key, references = images[index].key, " · ".join(images[index].captions)
        result = Caption(images[index].name, written[key], shards.detections.of(key), stored[key])
        return caption_card(result, in_full, [f"CIDEr {ciders[index]:.0f} against: {references}"])

    return save_evaluation(
        workspace.work.folder, rows, report, scoreboard(report), ciders, card, page
    )


def scoreboard(report: dict[str, Any]) -> Scoreboard:
    shown = [name for name in METRICS if report[name] is not None]
    ours = (with_interval(report[name], report["intervals"].get(name)) for name in shown)
    others = [[n.replace("_", " "), *map(own.get, shown)] for n, own in report["baselines"].items()]
    method = "{images:,} {split} images; a 95% interval".format(**report)
    return Scoreboard(
        ["", *map(METRICS.__getitem__, shown)], [["standfirst", *ours], *others], method
    )


def _nearest_captions(
    shards: Shards, train: list[CaptionedImage], images: list[CaptionedImage]
) -> list[str]:
    """By the whole image's feature, among the training photos whose regions are computed."""
    import faiss

    def features(some: list[CaptionedImage]) -> tuple[list[CaptionedImage], Any]:
        rows = ((image, shards.regions_of(image.key)) for image in some)
        found = [(image, row.features[0]) for image, row in rows if row]
        return [image for image, _ in found], np.array([f for _, f in found], np.float32)

    (known, vectors), (_, queries) = features(train[:_MOST_NEIGHBOURS]), features(images)
    if not known:
        return []
    faiss.normalize_L2(vectors)
    _, nearest = faiss.knn(queries, vectors, 1, faiss.METRIC_INNER_PRODUCT)
    return [known[index].captions[0] for index in nearest[:, 0]]
