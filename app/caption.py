"""Captions as a stage, which `caption`, `summarize` and `eval` all read."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, Self
from urllib.parse import unquote

import pyarrow as pa

from standfirst.data.batches import batched
from standfirst.data.corpora.entry import IMAGE_SUFFIXES
from standfirst.data.corpus import Corpus
from standfirst.data.errors import StandfirstError
from standfirst.data.images import StoredImage
from standfirst.data.records import Article, Labels
from standfirst.data.samples import ImageSample
from standfirst.data.store.keys import digest
from standfirst.model.captioners import NO_CAPTIONER, CaptionerSpec
from standfirst.model.interfaces import Captioner, ModelSpec
from standfirst.pipeline.plan import Plan
from standfirst.pipeline.stage import Exported, ImageStage, Keyed, row_values
from standfirst.pipeline.upstream import Upstream
from standfirst.plans import ModelPlan
from standfirst.results import Caption

_WITH_FEATURES_AT_ONCE = 16  # images, each with up to 150 regions and words
# A file's name as a camera or a screenshot tool gives it, without its suffix.
_DEVICE_NAME = re.compile(
    r"(img|image|dsc[nf]?|pxl|p|screen ?shot)[ _-]?\d{3}([\W\d_]|at|am|pm)*", re.IGNORECASE
)


@dataclass
class Captions(ImageStage):
    """`captions`: a row for each image, with the faces and words found in it."""

    spec: ModelSpec[Captioner]
    features: dict[str, Any]  # the settings of `regions`, if the model reads them

    name = "captions"
    task = "caption"
    batch_size = chunk_size = (
        128  # The pretrained captioner takes as many as its device has use for.
    )
    uses_model = True
    rows_per_process = 200
    typical_row = (0.5, 150)

    @classmethod
    def needs(cls, plan: Plan) -> Sequence[str]:
        return ["ingest", *_spec(plan).stages]

    @classmethod
    def has_input(cls, upstream: Upstream) -> bool:
        return can_caption(upstream.plan) and super().has_input(upstream)

    @classmethod
    def create(cls, upstream: Upstream) -> Self:
        regions = _declared(upstream).stores.get("regions")
        return cls(_spec(upstream.plan), regions.settings if regions else {})

    def settings(self) -> dict[str, Any]:
        return self.spec.settings() | {"features": self.features}

    def inputs(self, upstream: Upstream) -> Keyed:
        samples = map(_declared(upstream).shards().image_sample, self.images(upstream))
        return ((_key(sample), sample) for sample in samples)

    @cached_property
    def _model(self) -> Captioner:
        return self.spec.load()

    def load(self) -> None:
        _ = self._model

    def prepare(self, item: ImageSample) -> Any:
        return self._model.prepare(item)

    def compute(self, prepared: list[Any]) -> pa.RecordBatch:
        batches = batched(prepared, _WITH_FEATURES_AT_ONCE) if self.features else [prepared]
        captions = [caption for batch in batches for caption in self._model(batch)]
        return pa.record_batch({"caption": pa.array(captions, pa.string())})

    @classmethod
    def keys_for(
        cls, upstream: Upstream, article: Article, labels: Labels, images: list[int]
    ) -> None:
        return None

    @classmethod
    def export(cls, upstream: Upstream) -> Exported:
        written = stored_caption(upstream)
        for image in cls.images(upstream):
            yield {"image": image.name, "caption": written(image)}


def can_caption(plan: Plan) -> bool:
    """Tell whether there is a captioner: `paper` has none until one is trained."""
    return isinstance(plan, ModelPlan) and bool(plan.captioner or plan.recipe.caption.pretrained)


def require_captioner(plan: Plan) -> None:
    if not can_caption(plan):
        raise StandfirstError(NO_CAPTIONER)


def _spec(plan: Plan) -> CaptionerSpec:
    assert isinstance(plan, ModelPlan)
    return CaptionerSpec(plan.recipe, plan.captioner, plan.download)


def _declared(upstream: Upstream) -> Upstream:
    return upstream.only(Captions.needs(upstream.plan))


def _key(sample: ImageSample) -> str:
    """Key an image as the detectors do if nothing was found, so that damage is reported once."""
    found = [(detection.source, detection.text, detection.box) for detection in sample.detections]
    return digest(sample.image.key, found) if found else sample.image.key


def stored_caption(upstream: Upstream) -> Callable[[StoredImage], str | None]:
    """Return a function that looks up an image's caption; None if it could not be decoded."""
    rows, shards = upstream.rows(Captions.name), _declared(upstream).shards()
    return lambda image: row_values(rows, _key(shards.image_sample(image))).get("caption")


def alt_text(caption: str, image_name: str) -> str | None:
    """Return an image's own caption, unless it is empty or a mere file name."""
    written = caption.strip()
    stem = PurePosixPath(unquote(image_name).replace("\\", "/")).stem
    is_stem = written == stem and (" " not in stem or not re.search("[a-z]{3} [a-z]", stem))
    is_file = PurePosixPath(written).suffix.lower() in IMAGE_SUFFIXES and len(written.split()) < 8
    if not written or is_stem or is_file or _DEVICE_NAME.fullmatch(written):
        return None
    return written


def without_alt_text(corpus: Corpus) -> frozenset[str]:
    """Collect the keys of the images that lack alt text in any article."""
    keys = set()
    for row in corpus.read("image_keys", "images", "alt_texts"):
        for key, name, caption in zip(*row.values(), strict=True):
            if not alt_text(caption, name):
                keys.add(key)
    return frozenset(keys)


def caption_results(upstream: Upstream, only_missing: bool) -> Iterator[Caption]:
    """Yield a result for each image of each article, in the corpus's order."""
    corpus, written = upstream.part, stored_caption(upstream)
    detections = upstream.detections()
    for article in corpus.articles():
        source, source_hash = corpus.source_of(article)
        for image, caption in zip(corpus.images_of(article), article.alt_texts, strict=True):
            existing = alt_text(caption, image.name)
            if existing and only_missing:
                continue
            found = detections.of(image.key)
            yield Caption(
                image.name, written(image), found, image, article.id, existing, source, source_hash
            )
