"""What summarising and captioning return, to programs and to the report."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from standfirst.data.detections import Detection
from standfirst.data.images import StoredImage
from standfirst.data.samples import Sample, Shards
from standfirst.data.settings.picking import PickSettings
from standfirst.model.interfaces import Pick
from standfirst.model.metrics.support import unsupported
from standfirst.model.picker.weights import distinct_top

_JSON = "id", "summary", "image", "caption", "entities", "top_images", "decided_by", "unsupported"


@dataclass(frozen=True)
class Caption:
    """`caption` is None for an image that could not be decoded."""

    image: str
    caption: str | None
    found: list[Detection] = field(repr=False)  # its faces and words
    source: StoredImage = field(repr=False)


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
    caption: str | None  # the captioner's, or else the image's own
    entities: list[dict[str, Any]]  # id, label, and start and end in `text`
    top_images: list[str]  # the best `pick.top`, without near-duplicates
    decided_by: str | None
    unsupported: list[str]  # names and numbers of the summary that the article lacks
    title: str = field(repr=False)
    text: str = field(repr=False)
    images: list[ScoredImage] = field(repr=False)  # all that were considered, the best first

    def as_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _JSON}


def summary_of(
    shards: Shards,
    sample: Sample,
    summary: str,
    pick: Pick,
    settings: PickSettings,
    alt_texts: Mapping[str, str],  # by the image's key
) -> Summary:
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
    return Summary(
        id=article.id,
        summary=summary,
        image=best.source.name if best else None,
        caption=(alt_texts.get(best.source.key) or best.caption or None) if best else None,
        entities=sample.text_entities(),
        top_images=[
            images[index].source.name for index in distinct_top(sample, pick.order, settings)
        ],
        decided_by=pick.decided_by,
        unsupported=unsupported(summary, f"{article.title}\n{article.text}"),
        title=article.title,
        text=article.text,
        images=[images[index] for index in pick.order],
    )
