"""The Python interface."""

import io
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from PIL import Image

from standfirst.data.corpora import scan
from standfirst.data.corpora.entry import Entry
from standfirst.data.corpora.tables import record_cells, row_entry
from standfirst.data.errors import StandfirstError
from standfirst.data.images import StoredImage
from standfirst.data.recipe import Recipe, load_recipe
from standfirst.data.shards import Sample
from standfirst.data.work import Work
from standfirst.inference import adopt, generate, recipe_for
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.evaluation import Generated
from standfirst.model.picker import best_image, combined, signals_of
from standfirst.pipeline.plan import NEEDS, Plan
from standfirst.pipeline.runner import RunOptions
from standfirst.pipeline.stage import Stage
from standfirst.project import Project, last_graph

if TYPE_CHECKING:
    from standfirst.model.generator import Generator

__all__ = ["StandfirstError", "Summarizer", "Summary", "open_stage"]
Input = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class ScoredImage:
    source: StoredImage
    caption: str
    score: float


@dataclass(frozen=True)
class Summary:
    """One article's result. `image` is the picked one's path or name, as the input gave it."""

    id: str
    summary: str
    image: str | None
    caption: str | None
    entities: list[dict[str, Any]]  # id, label, and start and end in `text`
    title: str = field(repr=False)
    text: str = field(repr=False)
    images: list[ScoredImage] = field(repr=False)  # all that were considered, the best first

    def as_json(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("id", "summary", "image", "caption", "entities")
        }


class Summarizer:
    """Loads its models once, when first needed, and then summarises any number of articles.

    With no `checkpoint` it uses the pretrained summarizer, and the teacher picks the image.
    `settings` change the recipe, as in {"decode.beams": 1}. A `work` folder lends its recipe and,
    for `entities`, its graph.
    """

    def __init__(
        self,
        checkpoint: str | os.PathLike[str] | None = None,
        recipe: str | None = None,
        settings: Mapping[str, object] | None = None,
        work: str | os.PathLike[str] | None = None,
    ) -> None:
        self._checkpoint = Checkpoint.open(Path(checkpoint)) if checkpoint else None
        self._stages: dict[str, Stage] = {}
        self._graph: Path | None = None
        base = self._checkpoint.card.recipe if self._checkpoint else Recipe()
        if work:
            folder = Work.open(Path(work))
            base, self._graph = folder.recipe(base), last_graph(folder)
        if recipe:
            base = load_recipe(recipe)
        assignments = [f"{name}={value}" for name, value in (settings or {}).items()]
        self.recipe = recipe_for(self._checkpoint, base.changed(*assignments))

    def summarize(self, *inputs: Input) -> list[Summary]:
        """Each input is a path to an article or a corpus, an article's text, or a dictionary with
        the fields of a JSON Lines corpus, whose `images` may be paths, bytes or PIL images."""
        return list(self.stream(inputs))

    def stream(self, inputs: Iterable[Input]) -> Iterator[Summary]:
        """Like `summarize`, but yields the results in order as they become ready."""
        sources = [self._source(item, number) for number, item in enumerate(inputs)]
        if not sources:
            return
        with tempfile.TemporaryDirectory(prefix="standfirst-") as cache:
            plan = Plan(
                self.recipe,
                Path(cache),
                lambda: (entry for source in sources for entry in source()),
                graph_shard=self._graph,
                options=RunOptions(workers=1, max_failed=1),
                references=False,
                stages=self._stages,
            )
            plan.run("ingest")
            if self._checkpoint:
                adopt(plan, self._checkpoint)
            plan.run("features", *["link"] * bool(plan.graph_shard))
            shards = plan.shards()
            for window in generate(self._generator, shards, shards.corpus):
                for sample, generated in window:
                    yield self._summary(sample, generated, shards.corpus.images(sample.article))

    @cached_property
    def _generator(self) -> "Generator":
        from standfirst.model.generator import Generator

        return Generator(self.recipe, self._checkpoint)

    def _source(self, item: Input, number: int) -> Callable[[], Iterable[Entry]]:
        if isinstance(item, str) and len(item.split()) > 1 and not _is_path(item):
            item = {"text": item}
        if not isinstance(item, Mapping):
            return lambda: scan(os.fspath(item), self.recipe.columns)
        cells = record_cells({"id": str(number), **item}, self.recipe.columns)
        images = cells.get("images") or []
        images = images if isinstance(images, list | tuple) else [images]
        cells["images"] = [_image_cell(image, at) for at, image in enumerate(images)]
        entry = row_entry(cells, f"input {number}", Path.cwd())
        return lambda: [entry]

    def _summary(self, sample: Sample, generated: Generated, stored: list[StoredImage]) -> Summary:
        article = sample.article
        scores = combined(signals_of(sample, generated.scores), self.recipe.pick)
        picked = best_image(sample, scores)
        images = [
            ScoredImage(stored[at], article.captions[at], float(score))
            for at, score in zip(sample.images, scores, strict=True)
        ]
        return Summary(
            id=article.id,
            summary=generated.summary,
            image=None if picked is None else article.images[picked],
            caption=None if picked is None else article.captions[picked] or None,
            entities=sample.text_entities(),
            title=article.title,
            text=article.text,
            images=sorted(images, key=lambda image: -image.score),
        )


def open_stage(stage: str, work: str | os.PathLike[str] = "work") -> pa.Table:
    """A stage's rows for the work folder's corpus, memory-mapped. What is missing is computed."""
    if stage not in NEEDS:
        raise StandfirstError(f"no stage {stage}: choose from {', '.join(NEEDS)}")
    project = Project(Work.open(Path(work)))
    project.run(plan := project.plan(), stage)
    return (
        plan.stores[stage].rows().table(plan.surveys[stage].wanted)
        if stage in plan.stores
        else pa.table({})
    )


def _is_path(text: str) -> bool:
    """A missing file with a space in its name must be an error, and not an article."""
    return os.path.exists(text) or (
        "\n" not in text and Path(text).suffix[1:].isalnum() and len(text) < 200
    )


def _image_cell(image: object, number: int) -> object:
    if isinstance(image, Image.Image):
        buffer = io.BytesIO()
        image.save(buffer, "TIFF", compression="raw", exif=image.getexif())  # It holds every mode.
        return {
            "bytes": buffer.getvalue(),
            "path": getattr(image, "filename", "") or f"image-{number}",
        }
    return os.fspath(image) if isinstance(image, os.PathLike) else image
