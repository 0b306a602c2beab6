"""Summaries as a stage, and each article's whole result. `eval` reads the same rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import pyarrow as pa

from standfirst.caption import Captions, alt_text, stored_caption
from standfirst.data.corpus import Corpus
from standfirst.data.detections import SOURCES
from standfirst.data.samples import Sample
from standfirst.data.store.keys import digest
from standfirst.model.interfaces import GeneratedSummary, ModelSpec, Pick, Picker, Summarizer
from standfirst.model.summarizers import SummarizerSpec
from standfirst.pipeline.plan import Plan
from standfirst.pipeline.planner import Pipeline
from standfirst.pipeline.stage import Exported, Keyed, Stage, row_values
from standfirst.pipeline.upstream import Upstream
from standfirst.plans import ModelPlan
from standfirst.results import Summary, summary_of

_SCHEMA = pa.schema(
    {"summary": pa.string(), "scores": pa.list_(pa.float32()), "notes": pa.list_(pa.string())}
)


@dataclass
class Summaries(Stage):
    """`summaries`: a row an article, with its summary, and the model's scores for its images."""

    spec: ModelSpec[Summarizer]
    features: dict[str, Any]  # the settings of the stages that the model reads

    name = "summaries"
    task = "summarize"
    uses_model = True
    rows_per_process = 200
    typical_row = (1.5, 400)

    @classmethod
    def needs(cls, plan: Plan) -> Sequence[str]:
        declared = _spec(plan).stages
        if "vision" not in declared:
            return ["ingest", *declared]
        sources = SOURCES if "image_link" in declared else []
        return ["ingest", *declared, *sources, *plan.recipe.model.token_stages()]

    @classmethod
    def create(cls, upstream: Upstream) -> Self:
        declared = cls._declared(upstream)
        upstream.plan.check(declared.shards().encoder)
        features = {name: store.settings for name, store in declared.stores.items()}
        features.pop("ingest")
        return cls(_spec(upstream.plan), features)

    def settings(self) -> dict[str, Any]:
        return self.spec.settings() | {"features": self.features}

    def inputs(self, upstream: Upstream) -> Keyed:
        samples = self.samples(upstream, upstream.part)
        return ((_key(sample), sample) for sample in samples)

    @cached_property
    def _model(self) -> Summarizer:
        return self.spec.load()

    def load(self) -> None:
        _ = self._model

    def compute(self, prepared: list[Sample]) -> pa.RecordBatch:
        results: dict[int, GeneratedSummary] = {}
        for batch in self._model(prepared):
            results |= batch
        rows = [vars(results[index]) for index in range(len(prepared))]
        return pa.RecordBatch.from_pylist(rows, _SCHEMA)

    @classmethod
    def samples(cls, upstream: Upstream, corpus: Corpus) -> Iterator[Sample]:
        """Yield the articles as the model sees them: with only the stages that it reads."""
        cap = upstream.plan.recipe.vision.max_images
        return replace(cls._declared(upstream).shards(), max_images=cap).samples(corpus)

    @classmethod
    def stored(cls, upstream: Upstream, corpus: Corpus) -> Iterator[GeneratedSummary | None]:
        """Yield each article's row; None for one that has none yet."""
        rows = upstream.rows(cls.name)
        for sample in cls.samples(upstream, corpus):
            row = row_values(rows, _key(sample))
            yield GeneratedSummary(**row) if row else None

    @classmethod
    def export(cls, upstream: Upstream) -> Exported:
        corpus = upstream.corpus
        for article, generated in zip(corpus.read("id"), cls.stored(upstream, corpus), strict=True):
            if generated:
                yield article | vars(generated)

    @classmethod
    def _declared(cls, upstream: Upstream) -> Upstream:
        return upstream.only(cls.needs(upstream.plan))


MODEL_STAGES: tuple[type[Summaries], type[Captions]] = Summaries, Captions


def _spec(plan: Plan) -> SummarizerSpec:
    assert isinstance(plan, ModelPlan)
    return SummarizerSpec(plan.recipe, plan.summarizer, plan.download)


def _key(sample: Sample) -> str:
    images = [sample.article.image_keys[index] for index in sample.images]
    shown = [vars(relevance) for relevance in sample.relevances]
    return digest(sample.article.text_key, images, shown)


def result_stages(pipeline: Pipeline) -> list[str]:
    """List the stages that a pick and a result's entities come from, and the summarizer's own."""
    recipe, stages = pipeline.plan.recipe, ["teacher", "sizes", "link"]
    if recipe.model.join:
        stages += [*SOURCES, "image_link"] if recipe.pick.signs else ["faces"]
    return pipeline.wanted([*stages, *Summaries.needs(pipeline.plan)])


def picks(
    upstream: Upstream, corpus: Corpus, picker: Picker
) -> Iterator[tuple[Sample, GeneratedSummary, Pick]]:
    """Rank the images of each article that has its summary."""
    samples = upstream.shards().samples(corpus)
    for sample, generated in zip(samples, Summaries.stored(upstream, corpus), strict=True):
        if generated:
            yield sample, generated, picker(sample, generated.scores)


def picked_without_alt_text(upstream: Upstream, picker: Picker) -> frozenset[str]:
    """Collect the keys of the picked images for which no editor has written alt text."""
    keys = set()
    for sample, _, pick in picks(upstream, upstream.part, picker):
        article = sample.article
        for index in (sample.images[place] for place in pick.order[:1]):
            if not alt_text(article.alt_texts[index], article.images[index]):
                keys.add(article.image_keys[index])
    return frozenset(keys)


def summary_results(
    upstream: Upstream, picker: Picker, captioned: Upstream | None = None
) -> Iterator[Summary]:
    """Yield the results in the corpus's order. `captioned` has the picks' written captions."""
    shards, written = upstream.shards(), stored_caption(captioned) if captioned else None
    for sample, generated, pick in picks(upstream, upstream.part, picker):
        images, caption = upstream.corpus.images_of(sample.article), None
        if pick.order:
            best = sample.images[pick.order[0]]
            caption = alt_text(sample.article.alt_texts[best], images[best].name)
            if not caption and written:
                caption = written(images[best])
        yield summary_of(shards, sample, generated, pick, upstream.plan.recipe.pick, caption)
