"""Scoring a captioner, beside copying the caption of the nearest training photo."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from standfirst.caption import Captions, require_captioner, stored_caption
from standfirst.data.captioned_images import CaptionedImage, captioned_images
from standfirst.data.errors import StandfirstError
from standfirst.data.samples import Shards
from standfirst.evaluate.saving import Scoreboard, save_evaluation
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.metrics.captions import METRICS, CaptionScorer
from standfirst.model.metrics.statistics import interval
from standfirst.report.cards import caption_card
from standfirst.results import Caption
from standfirst.workspace import Workspace

log = logging.getLogger(__name__)
_MOST_NEIGHBOURS = 200_000


def evaluate_captions(
    workspace: Workspace, checkpoint: Checkpoint | None, page: Path | None
) -> dict[str, Any]:
    """Score a captioner on one split's images; with no checkpoint, the pretrained one."""
    pipeline = workspace.model_pipeline(captioner=checkpoint)
    require_captioner(pipeline.plan)
    workspace.run(pipeline, "ingest")
    recipe, corpus = pipeline.plan.recipe, pipeline.upstream.corpus
    splits, split = captioned_images(corpus, recipe.vision.max_images), recipe.eval.split
    if split == "test" and not splits["test"] and splits["validation"]:  # as in COCO and TextCaps
        log.warning("no test image has a caption, so this scores the validation split")
        split = "validation"
    if not splits[split]:
        raise StandfirstError(
            f"the corpus has no {split} image with a caption that is not also in an earlier split: "
            "see the setting eval.split, or use `standfirst caption`"
        )
    keys = frozenset(image.key for image in splits[split])
    pipeline = pipeline.narrowed(replace(corpus.split(split), only_images=keys))
    workspace.run(pipeline, Captions.name)
    shards, caption_of = pipeline.upstream.shards(), stored_caption(pipeline.upstream)
    stored = {image.key: image for image in shards.corpus.images(shards.max_images)}
    written = {key: text for key in stored if (text := caption_of(stored[key])) is not None}
    images = [image for image in splits[split] if image.key in written]
    if not images:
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
        "checkpoints": [str(checkpoint.folder)] if checkpoint else [],
    }
    for note in scorer.notes:
        log.warning(note)

    def card(index: int, in_full: bool) -> str:
        key, references = images[index].key, " · ".join(images[index].captions)
        result = Caption(images[index].name, written[key], shards.detections.of(key), stored[key])
        return caption_card(result, in_full, [f"CIDEr {ciders[index]:.0f} against: {references}"])

    return save_evaluation(
        workspace.work.folder, rows, report, scoreboard(report), ciders, card, page
    )


def scoreboard(report: dict[str, Any]) -> Scoreboard:
    method = "{images:,} {split} images; a 95% interval".format(**report)
    return Scoreboard.of(report, METRICS, method)


def _nearest_captions(
    shards: Shards, train: list[CaptionedImage], images: list[CaptionedImage]
) -> list[str]:
    """Copy each image's caption from the training photo whose whole-image feature is nearest."""

    def features(some: list[CaptionedImage]) -> tuple[list[CaptionedImage], Any]:
        rows = ((image, shards.regions_of(image.key)) for image in some)
        found = [(image, row.features[0]) for image, row in rows if row]
        return [image for image, _ in found], np.array([f for _, f in found], np.float32)

    (known, vectors), (_, queries) = features(train[:_MOST_NEIGHBOURS]), features(images)
    if not known:
        return []
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    nearest = [
        (vectors @ some.T).argmax(0) for some in np.array_split(queries, 1 + len(queries) // 128)
    ]
    return [known[index].captions[0] for index in np.concatenate(nearest)]
