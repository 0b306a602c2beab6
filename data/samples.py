"""A corpus as the models see it: each article and image joined to its rows in the stages."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from standfirst.data.corpus import Corpus
from standfirst.data.detections import Detection, Detections, regions_key
from standfirst.data.graphs.graph import EmbeddedGraph
from standfirst.data.images import StoredImage
from standfirst.data.records import Article, Labels, teacher_key
from standfirst.data.relevance import ImageRelevance, detected_text, named_in_summary, relevances
from standfirst.data.store.rows import Rows, tensor_view


@dataclass(frozen=True)
class Sample:
    """An article with its features: all that a summarizer or a picker gets. It has no label."""

    article: Article
    images: list[int]  # indices into the article's images, which the lists by image follow
    visual_tokens: list[NDArray[np.float16]]  # each [tokens, width]
    teacher: dict[str, list[float]]  # logits against the title and the lead
    mentions: list[dict[str, Any]]
    embeddings: list[NDArray[np.float16]] = field(default_factory=list)  # the teacher's
    relevances: list[ImageRelevance] = field(default_factory=list)  # none unless `model.join`
    # By stage in `model.tokens`: [tokens, width] for the article, or [images, tokens, width].
    stage_tokens: dict[str, NDArray[Any]] = field(default_factory=dict)
    sizes: list[list[int]] = field(default_factory=list)  # width and height, for the picker

    def text_entities(self) -> list[dict[str, Any]]:
        """Return the mentions in the text, as users see them."""
        fields = "id", "label", "start", "end"
        return [{name: m[name] for name in fields} for m in self.mentions if m["sentence"] >= 0]


@dataclass(frozen=True)
class LabelledSample:
    """A sample with its answers, for training and scoring."""

    sample: Sample
    labels: Labels
    teacher: list[float] = field(default_factory=list)  # a logit an image, against the reference
    named: list[float] = field(default_factory=list)  # how far the reference names what each shows

    @property
    def gold_images(self) -> list[str]:
        return fair_gold_images(self.sample.article, self.labels)


def fair_gold_images(article: Article, labels: Labels) -> list[str]:
    """Return the gold images, unless a pick among the article's images would be no test of them.

    That is so when none is among those images, or when one is there only because it is gold.
    """
    if labels.added_images or not set(labels.gold_images).intersection(article.images):
        return []
    return labels.gold_images


@dataclass(frozen=True)
class Regions:
    """An image's row in `regions`."""

    boxes: NDArray[np.float32]  # of the objects; the first is the whole image
    features: NDArray[np.float16]  # of the objects, and then of the leading detections


@dataclass(frozen=True)
class ImageSample:
    """An image with what was found in it: all that a captioner gets. It has no caption."""

    image: StoredImage
    detections: list[Detection]  # faces, and then words in reading order
    regions: Regions | None = None

    def __str__(self) -> str:
        return str(self.image)


@dataclass(frozen=True)
class Shards:
    """The rows of the stages that have run on a corpus."""

    corpus: Corpus
    max_images: int
    vision: Rows = field(default_factory=Rows)
    teacher: Rows = field(default_factory=Rows)
    link: Rows = field(default_factory=Rows)
    graph: EmbeddedGraph | None = None
    encoder: dict[str, Any] = field(default_factory=dict)  # what made the visual tokens
    detections: Detections = field(default_factory=Detections)
    regions: Rows = field(default_factory=Rows)
    image_link: Rows = field(default_factory=Rows)
    sizes: Rows = field(default_factory=Rows)
    joined: bool = False
    image_tokens: Mapping[str, Rows] = field(default_factory=dict)  # by stage in `model.tokens`
    article_tokens: Mapping[str, Rows] = field(default_factory=dict)

    def samples(self, corpus: Corpus) -> Iterator[Sample]:
        return (self._sample(article, labels)[0] for article, labels in corpus.labelled())

    def labelled_samples(self, corpus: Corpus) -> Iterator[LabelledSample]:
        for article, labels in corpus.labelled():
            sample, teacher = self._sample(article, labels)
            keys = [article.image_keys[index] for index in sample.images] if self.joined else []
            named = [named_in_summary(self.detections.leading(key), labels.summary) for key in keys]
            yield LabelledSample(sample, labels, teacher, named)

    def image_sample(self, image: StoredImage) -> ImageSample:
        return ImageSample(image, self.detections.of(image.key), self.regions_of(image.key))

    def regions_of(self, image: str) -> Regions | None:
        """Look up an image's regions by its key; None if it could not be decoded."""
        row = self.regions.get(regions_key(image, self.detections.leading(image)))
        if not row:
            return None
        return Regions(tensor_view(row["boxes"].flatten()), tensor_view(row["features"].flatten()))

    def image_mentions(self, detections: list[Detection]) -> list[dict[str, Any]]:
        return _mentions(self.image_link, detected_text(detections)[0]) if detections else []

    def visual_shape(self) -> tuple[int, int]:
        """Return the tokens of an image, and their width; (0, 0) for a corpus with no images."""
        return self.vision.shape("tokens")

    def _sample(self, article: Article, labels: Labels) -> tuple[Sample, list[float]]:
        """Join the article's rows, and set apart the teacher's logits against its reference."""
        images = article.encoded_images(self.vision, self.max_images)
        keys = [article.image_keys[index] for index in images]
        row = self.teacher.get(teacher_key(article, labels, images))
        teacher = row.drop_columns("key").to_pylist()[0] if row else {}
        against_reference = teacher.pop("summary", [])
        mentions = _mentions(self.link, article.text_key)
        shown = list(map(self._shown, keys)) if self.joined else []
        sample = Sample(
            article,
            images,
            self.vision.tensors(keys, "tokens"),
            teacher,
            mentions,
            self.vision.tensors(keys, "embedding"),
            relevances(article, mentions, shown),
            self._stage_tokens(article.text_key, keys),
            self._sizes(keys),
        )
        return sample, against_reference

    def _shown(self, image: str) -> tuple[list[Detection], list[int]]:
        """Return what was found in an image, and the entities among that."""
        detections = self.detections.leading(image)
        entities = (mention["entity"] for mention in self.image_mentions(detections))
        return detections, list(dict.fromkeys(entities))

    def _sizes(self, images: list[str]) -> list[list[int]]:
        if not all(image in self.sizes for image in images):
            return []
        return [size.tolist() for size in self.sizes.tensors(images, "size")]

    def _stage_tokens(self, text: str, images: list[str]) -> dict[str, NDArray[Any]]:
        tokens = {name: _tokens(rows, text) for name, rows in self.article_tokens.items()}
        for name, rows in self.image_tokens.items() if images else []:
            tokens[name] = np.stack([_tokens(rows, image) for image in images])
        return tokens


def _mentions(rows: Rows, key: str) -> list[dict[str, Any]]:
    return row["entities"][0].as_py() if (row := rows.get(key)) else []


def _tokens(rows: Rows, key: str) -> NDArray[Any]:
    """Return a row's tokens; zeros if the stage failed on it, which it has reported."""
    if key not in rows:
        return np.zeros(rows.shape("tokens"), np.float32)
    return rows.tensors([key], "tokens")[0]
