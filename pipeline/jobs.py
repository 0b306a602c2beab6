"""Each stage as a job for a plan: its settings from the recipe, and its inputs from the rows of
the stages before it. None means no input: a corpus with no images needs no image model."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from standfirst.data.detections import SOURCES, Detections
from standfirst.data.store.shards import Store
from standfirst.pipeline.runner import Job
from standfirst.pipeline.stage import Stage
from standfirst.pipeline.stages.faces import Faces, GalleryFaces
from standfirst.pipeline.stages.graph import GraphStage, graph_source
from standfirst.pipeline.stages.ingest import Ingest
from standfirst.pipeline.stages.link import ImageLink, Link, image_link_inputs, link_inputs
from standfirst.pipeline.stages.ocr import Ocr
from standfirst.pipeline.stages.regions import DetectedRegions, PooledRegions, regions_inputs
from standfirst.pipeline.stages.teacher import Teacher, teacher_inputs
from standfirst.pipeline.stages.vision import Vision, vision_inputs

if TYPE_CHECKING:
    from standfirst.pipeline.plan import Plan


def stage_store(cache: Path, stage: Stage) -> Store:
    return Store(cache, stage.name, {"version": stage.version, **stage.settings()})


def _job(plan: "Plan", stage: Stage, inputs: Callable[[], Iterable[tuple[str, object]]]) -> Job:
    return Job(stage, stage_store(plan.cache, stage), inputs)


def _on_images(plan: "Plan", name: str, make: Callable[[], Stage]) -> Job | None:
    inputs = partial(vision_inputs, plan.own_part(), plan.recipe.vision.max_images)
    if not next(inputs(), None):
        return None
    if name not in plan.stages:
        plan.stages[name] = make()
    return _job(plan, plan.stages[name], inputs)


def _ingest(plan: "Plan") -> Job | None:
    if (entries := plan.entries) is None:
        return None
    return _job(plan, Ingest(plan.references), lambda: ((e.key, e) for e in entries()))


def _graph(plan: "Plan") -> Job | None:
    if plan.graph_shard:
        return None
    job = _job(plan, GraphStage(plan.recipe.graph), list)
    rows, folder = job.store.rows(), job.store.folder
    source = graph_source(plan.kg, plan.corpus, rows, plan.graph_key, plan.recipe.graph, folder)
    return replace(job, inputs=lambda: [(source.key, source)])


def _link(plan: "Plan") -> Job | None:
    if not plan.graph_shard:
        return None
    stage = plan.stages.setdefault("link", Link(plan.graph_shard, plan.recipe.link.ner))
    return _job(plan, stage, partial(link_inputs, plan.own_part()))


def _vision(plan: "Plan") -> Job | None:
    return _on_images(plan, "vision", lambda: Vision.from_recipe(plan.recipe, plan.download))


def _teacher(plan: "Plan") -> Job | None:
    if "vision" not in plan.stores:
        return None
    vision, store, settings = plan.stages["vision"], plan.stores["vision"], plan.recipe.vision
    assert isinstance(vision, Vision)
    stage = Teacher(vision.teacher, store.settings["teacher.model"], settings.precision)
    failed = set(plan.surveys["vision"].failures)
    inputs = partial(teacher_inputs, plan.own_part(), store.rows(), failed, settings.max_images)
    return _job(plan, plan.stages.setdefault("teacher", stage), inputs)


def _ocr(plan: "Plan") -> Job | None:
    return _on_images(plan, "ocr", lambda: Ocr(plan.recipe.ocr))


def _gallery(plan: "Plan") -> Job | None:
    if not (photos := [(photo.key, photo) for photo in plan.gallery_photos]):
        return None
    stage = GalleryFaces.from_settings(plan.recipe.faces, plan.download)
    return Job(stage, stage_store(plan.gallery_cache or plan.cache, stage), lambda: photos)


def _faces(plan: "Plan") -> Job | None:
    return _on_images(plan, "faces", lambda: Faces.from_settings(plan.recipe.faces, plan.download))


def _regions(plan: "Plan") -> Job | None:
    if not plan.stores.keys() >= set(plan.needs("regions")):
        return None
    settings, vision = plan.recipe.regions, None
    if settings.engine == "pooled":
        vision = plan.stores["vision"].rows()
        plan.stages["regions"] = PooledRegions(plan.stores["vision"].settings)
    elif "regions" not in plan.stages:
        plan.stages["regions"] = DetectedRegions.from_settings(settings, plan.download)
    unnamed = Detections(plan.detections().rows)  # A face has its box whether it has a name or not.
    inputs = partial(
        regions_inputs, plan.own_part(), plan.recipe.vision.max_images, unnamed, vision
    )
    return _job(plan, plan.stages["regions"], inputs)


def _image_link(plan: "Plan") -> Job | None:
    detections, cap = plan.detections(), plan.recipe.vision.max_images
    if not (plan.graph_shard and detections.rows and plan.recipe.model.join):
        return None
    stage = ImageLink(plan.graph_shard, plan.recipe.link.ner)
    return _job(plan, stage, partial(image_link_inputs, plan.own_part(), cap, detections))


# In order: each stage, with the stages that it reads.
JOBS: dict[str, tuple[Callable[["Plan"], Job | None], list[str]]] = {
    "ingest": (_ingest, []),
    "graph": (_graph, ["ingest"]),
    "link": (_link, ["graph"]),
    "vision": (_vision, ["ingest"]),
    "teacher": (_teacher, ["vision"]),
    "ocr": (_ocr, ["ingest"]),
    "gallery": (_gallery, []),
    "faces": (_faces, ["ingest", "gallery"]),
    "regions": (_regions, ["vision", *SOURCES]),
    "image_link": (_image_link, ["graph", *SOURCES]),
}
