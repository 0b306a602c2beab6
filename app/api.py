"""The Python interface."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from standfirst.caption import caption_shards, captions, load_writer
from standfirst.data.errors import StandfirstError
from standfirst.data.store.work_folder import WorkFolder
from standfirst.inputs import ArticleInput, ImageInput, Location, article_source, image_source
from standfirst.model.checkpoint import Checkpoint
from standfirst.one_off import OneOff, open_work
from standfirst.pick import stored_picker
from standfirst.pipeline.plan import require_stage
from standfirst.pipeline.stage import batched
from standfirst.pipeline.stages.vision import vision_inputs
from standfirst.results import Caption, Summary, summary_of
from standfirst.summarize import generate, summary_shards
from standfirst.workspace import Workspace, last_checkpoints

if TYPE_CHECKING:
    from standfirst.model.egms.summarizer import EGMSSummarizer
    from standfirst.model.m4c.captioner import M4CCaptioner

__all__ = ["Caption", "Captioner", "StandfirstError", "Summarizer", "Summary", "open_stage"]
_EVERY_IMAGE = 1_000_000


class Summarizer:
    """Loads its models once, when first needed, and then summarises any number of articles.

    With no `checkpoint` it uses the pretrained summarizer, and the teacher picks the image.
    `settings` change the recipe, as in {"decode.beams": 1}. Faces are named from `gallery`, and
    the checkpoint of a `captioner` writes alt text. A `work` folder lends its recipe, graph,
    gallery, captioner and fitted picker.
    """

    def __init__(
        self,
        checkpoint: Location | None = None,
        recipe: str | None = None,
        settings: Mapping[str, object] | None = None,
        work: Location | None = None,
        gallery: Location | None = None,
        captioner: Location | None = None,
    ) -> None:
        folder = open_work(work)
        self._checkpoint = Checkpoint.open(Path(checkpoint)) if checkpoint else None
        self._captioner = _captioner(captioner, folder)
        self._picker_folder = getattr(self._checkpoint or folder, "folder", None)
        self._stages = OneOff(self._checkpoint, recipe, settings, folder, gallery)
        self.recipe = self._stages.recipe

    def summarize(self, *inputs: ArticleInput) -> list[Summary]:
        """Each input is a path to an article or a corpus, an article's text, or a dictionary with
        the fields of a JSON Lines corpus, whose `images` may be paths, bytes or PIL images."""
        return list(self.stream(inputs))

    def stream(self, inputs: Iterable[ArticleInput]) -> Iterator[Summary]:
        """Like `summarize`, but yields the results in order as they become ready."""
        sources = [article_source(item, n, self.recipe.columns) for n, item in enumerate(inputs)]
        if not sources:
            return
        with self._stages.plan(sources) as plan:
            shards = summary_shards(plan, self._checkpoint)
            picker = stored_picker(plan, self._picker_folder)
            if self._captioner:
                plan.recipe = plan.recipe.model_copy(
                    update={"regions": self._captioner.info.recipe.regions}
                )
            scenes = caption_shards(plan, self._captioner) if self._captioner else None
            for window in generate(self._generator, shards, shards.corpus):
                picks = [picker(sample, generated.scores) for sample, generated in window]
                picked = (
                    sample.article.image_keys[sample.images[pick.order[0]]]
                    for (sample, _), pick in zip(window, picks, strict=True)
                    if pick.order
                )
                alt = dict(captions(self._writer, scenes, picked)) if scenes else {}
                for (sample, generated), pick in zip(window, picks, strict=True):
                    yield summary_of(shards, sample, generated.summary, pick, self.recipe.pick, alt)

    @cached_property
    def _generator(self) -> "EGMSSummarizer":
        from standfirst.model.egms.summarizer import EGMSSummarizer

        return EGMSSummarizer(self.recipe, self._checkpoint)

    @cached_property
    def _writer(self) -> "M4CCaptioner":
        assert self._captioner is not None
        return load_writer(self._captioner)


class Captioner:
    """Loads a trained captioner once, when first needed, and then captions any number of images.

    Faces are named from `gallery`. A `work` folder lends its recipe, its gallery and, if no
    `checkpoint` is given, the captioner that was last trained in it.
    """

    def __init__(
        self,
        checkpoint: Location | None = None,
        gallery: Location | None = None,
        recipe: str | None = None,
        settings: Mapping[str, object] | None = None,
        work: Location | None = None,
    ) -> None:
        folder = open_work(work)
        if not (found := _captioner(checkpoint, folder)):
            raise StandfirstError(
                "give the checkpoint of a captioner, or a work folder in which "
                "`standfirst train --task caption` has made one"
            )
        self._checkpoint = found
        self._stages = OneOff(found, recipe, settings, folder, gallery)
        self.recipe = self._stages.recipe

    def caption(self, *images: ImageInput) -> list[Caption]:
        """Each is a path to an image or a corpus, an image file's bytes, or a PIL image."""
        return list(self.stream(images))

    def stream(self, images: Iterable[ImageInput]) -> Iterator[Caption]:
        """Like `caption`, but yields the results in order as they become ready."""
        sources = [image_source(item, n, self.recipe.columns) for n, item in enumerate(images)]
        if not sources:
            return
        with self._stages.plan(sources, f"vision.max_images={_EVERY_IMAGE}") as plan:
            shards = caption_shards(plan, self._checkpoint)
            if not len(shards.regions):
                raise StandfirstError("the input has no image that could be decoded")
            for some in batched(vision_inputs(shards.corpus, _EVERY_IMAGE), 256):
                written = dict(captions(self._writer, shards, (key for key, _ in some)))
                for key, image in some:
                    yield Caption(image.name, written.get(key), shards.detections.of(key), image)

    @cached_property
    def _writer(self) -> "M4CCaptioner":
        return load_writer(self._checkpoint)


def _captioner(given: Location | None, work: WorkFolder | None) -> Checkpoint | None:
    if given:
        return Checkpoint.open(Path(given), "caption")
    return next(iter(last_checkpoints(work, "caption")), None) if work else None


def open_stage(stage: str, work: Location = "work") -> pa.Table:
    """A stage's rows for the work folder's corpus, memory-mapped. What is missing is computed."""
    require_stage(stage)
    workspace = Workspace(WorkFolder.open(Path(work)))
    workspace.run(plan := workspace.plan(), stage)
    return (
        plan.stores[stage].rows().table(plan.surveys[stage].wanted)
        if stage in plan.stores
        else pa.table({})
    )
