"""What summarising and captioning return, to programs and to the report."""

from dataclasses import dataclass, field
from typing import Any

from standfirst.data.detections import Detection
from standfirst.data.images import StoredImage
from standfirst.data.samples import Sample, Shards
from standfirst.data.settings.picking import PickSettings
from standfirst.model.interfaces import GeneratedSummary, Pick
from standfirst.model.metrics.support import unsupported
from standfirst.model.picker.weights import distinct_top

_SUMMARY_JSON = (
    "id title source summary image caption notes entities top_images decided_by unsupported".split()
)


@dataclass(frozen=True)
class Caption:
    """One image's result. `caption` is None for an image that could not be decoded."""

    image: str
    caption: str | None
    found: list[Detection] = field(repr=False)  # its faces and words
    source: StoredImage = field(repr=False)
    id: str = ""  # its article's
    existing: str | None = None  # the editor's own alt text
    article_source: str = field(default="", repr=False)
    source_hash: str = field(default="", repr=False)

    def as_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("id", "image", "caption", "existing")}


@dataclass(frozen=True)
class ScoredImage:
    source: StoredImage
    caption: str  # its own
    signals: dict[str, float]  # weighted
    found: list[Detection]

    @property
    def score(self) -> float:
        return sum(self.signals.values())


@dataclass(frozen=True)
class Summary:
    """One article's result. `image` is the picked one's path or name, as the input gave it."""

    id: str
    summary: str
    image: str | None
    caption: str | None  # the image's own alt text, or else the captioner's
    entities: list[dict[str, Any]]  # id, label, and start and end in `text`
    top_images: list[str]  # the best `pick.top`, without near-duplicates
    decided_by: str | None
    unsupported: list[str]  # names and numbers of the summary that the article lacks
    title: str = field(repr=False)
    text: str = field(repr=False)
    images: list[ScoredImage] = field(repr=False)  # all that were considered, the best first
    notes: list[str] = field(default_factory=list)
    source: str | None = None  # the article's file
    source_hash: str = field(default="", repr=False)

    def as_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SUMMARY_JSON}


def summary_of(
    shards: Shards,
    sample: Sample,
    generated: GeneratedSummary,
    pick: Pick,
    settings: PickSettings,
    caption: str | None,
) -> Summary:
    """Put an article's summary, its pick and that image's caption together."""
    article, stored = sample.article, shards.corpus.images_of(sample.article)
    images = {
        place: ScoredImage(
            stored[index],
            article.captions[index],
            {name: float(term[place]) for name, term in pick.terms.items()},
            shards.detections.of(stored[index].key),
        )
        for place, index in enumerate(sample.images)
    }
    best = images[pick.order[0]] if images else None
    linked = [mention["label"] for mention in sample.mentions]
    source, source_hash = shards.corpus.source_of(article)
    return Summary(
        id=article.id,
        summary=generated.summary,
        image=best.source.name if best else None,
        caption=caption,
        entities=sample.text_entities(),
        top_images=[
            images[index].source.name for index in distinct_top(sample, pick.order, settings)
        ],
        decided_by=pick.decided_by,
        unsupported=unsupported(generated.summary, f"{article.title}\n{article.text}", linked),
        title=article.title,
        text=article.text,
        images=[images[index] for index in pick.order],
        notes=generated.notes,
        source=source or None,
        source_hash=source_hash,
    )
