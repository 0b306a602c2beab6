"""The Python interface."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from standfirst.data.errors import StandfirstError
from standfirst.data.store.cache import Cache
from standfirst.data.store.work_folder import WorkFolder
from standfirst.inputs import (
    ArticleInput,
    ImageInput,
    Location,
    Source,
    article_source,
    image_source,
)
from standfirst.pipeline.plan import RunOptions
from standfirst.pipeline.planner import Pipeline
from standfirst.pipeline.stage import Stage
from standfirst.plans import NONE, choose_checkpoint, resolve_recipe
from standfirst.request import Request
from standfirst.results import Caption, Summary
from standfirst.stored import open_dataset, open_stage
from standfirst.summarize import MODEL_STAGES
from standfirst.workspace import require_gallery

__all__ = [
    "Caption",
    "Captioner",
    "StandfirstError",
    "Summarizer",
    "Summary",
    "open_dataset",
    "open_stage",
]

_EVERY_IMAGE = 1_000_000
# Workers would import the caller's main module again, which a script does not expect.
_IN_THIS_PROCESS = RunOptions(workers=1, max_failed=1)


class _Inference:
    """Runs one kind of request on any inputs, and keeps the models loaded between them."""

    def __init__(self, request: Request, work: WorkFolder | None, options: RunOptions) -> None:
        self.recipe = request.recipe
        self._request, self._work, self._options = request, work, options
        self._gallery_cache = None if work else Cache()
        self._loaded: dict[str, Stage] = {}

    def _ingest(self, request: Request, sources: Sequence[Source]) -> Pipeline:
        """Read the inputs, without their summaries. A work folder then remembers those on disk."""
        require_gallery(request.gallery)
        plan = request.plan(
            self._work,
            entries=lambda: (entry for source in sources for entry in source.entries()),
            gallery_cache=self._gallery_cache,
            options=self._options,
        )
        pipeline = Pipeline(plan, MODEL_STAGES, self._loaded)
        paths = [source.path for source in sources if source.path]
        if self._work:
            self._work.remember()
        pipeline.run("ingest")
        if self._work and paths:
            replace(request, inputs=paths, directory=os.getcwd()).remember(self._work)
        return pipeline


class Summarizer(_Inference):
    """Loads its models once, when first needed, and then summarises any number of articles.

    With no `checkpoint` it uses the pretrained summarizer, and the teacher picks the image.
    `words` is a length such as "25-30". `settings` change the recipe, as in {"decode.beams": 1}.
    Faces are named from `gallery`, and `captioner` is the checkpoint that writes missing alt text.
    A `work` folder stores the results, and lends its recipe, graph, gallery and trained models.
    """

    def __init__(
        self,
        checkpoint: Location | None = None,
        recipe: str | None = None,
        settings: Mapping[str, object] | None = None,
        work: Location | None = None,
        gallery: Location | None = None,
        captioner: Location | None = None,
        *,
        words: str | tuple[int, int] | None = None,
        options: RunOptions = _IN_THIS_PROCESS,
    ) -> None:
        folder = WorkFolder.open(Path(work)) if work else None
        summarizer = choose_checkpoint(checkpoint, folder, "summarize")
        writer = choose_checkpoint(captioner, folder, "caption")
        if words:
            length = f"{words[0]}-{words[1]}" if isinstance(words, tuple | list) else words
            settings = {**(settings or {}), "decode.words": length}
        resolved = resolve_recipe(summarizer, folder, recipe, settings)
        if writer:
            resolved = resolved.model_copy(update={"regions": writer.info.recipe.regions})
        captions = "none" if captioner == NONE else "missing"
        request = Request(
            "summarize", resolved, summarizer, writer, _gallery(gallery, folder), captions
        )
        super().__init__(request, folder, options)

    def summarize(self, *inputs: ArticleInput) -> list[Summary]:
        """Summarise each input, and pick its image.

        An input is a path to an article or a corpus, an article's text, or a dictionary with the
        fields of a table's row, whose `images` may be paths, bytes or PIL images.
        """
        return list(self.stream(inputs))

    def stream(self, inputs: Iterable[ArticleInput]) -> Iterator[Summary]:
        """Yield the results of `summarize` in order, as they become ready."""
        sources = [article_source(item, n, self.recipe.columns) for n, item in enumerate(inputs)]
        if sources:
            yield from self._request.summaries(self._ingest(self._request, sources), self._work)


class Captioner(_Inference):
    """Loads a captioner once, when first needed, and then captions any number of images.

    Faces are named from `gallery`. A `work` folder stores the results, and lends its recipe, its
    gallery and, if no `checkpoint` is given, the captioner that was last trained in it.
    """

    def __init__(
        self,
        checkpoint: Location | None = None,
        gallery: Location | None = None,
        recipe: str | None = None,
        settings: Mapping[str, object] | None = None,
        work: Location | None = None,
        *,
        options: RunOptions = _IN_THIS_PROCESS,
    ) -> None:
        folder = WorkFolder.open(Path(work)) if work else None
        writer = choose_checkpoint(checkpoint, folder, "caption")
        resolved = resolve_recipe(writer, folder, recipe, settings)
        resolved = resolved.changed(f"vision.max_images={_EVERY_IMAGE}")
        request = Request("caption", resolved, None, writer, _gallery(gallery, folder), "all")
        super().__init__(request, folder, options)

    def caption(self, *images: ImageInput, missing: bool = False) -> list[Caption]:
        """Caption every image, or with `missing` only those that lack alt text.

        An input is a path to an image or a corpus, an image file's bytes, or a PIL image.
        """
        return list(self.stream(images, missing=missing))

    def stream(self, images: Iterable[ImageInput], *, missing: bool = False) -> Iterator[Caption]:
        """Yield the results of `caption` in order, as they become ready."""
        sources = [image_source(item, n, self.recipe.columns) for n, item in enumerate(images)]
        request = replace(self._request, captions="missing") if missing else self._request
        if sources:
            yield from request.image_captions(self._ingest(request, sources))


def _gallery(given: Location | None, work: WorkFolder | None) -> str | None:
    if given == NONE:
        return None
    if given:
        return str(Path(given).expanduser().absolute())
    return work.gallery if work else None
