"""From a sample in the shards to the token, entity and image sequences that EGMS reads."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from standfirst.data.records import Labels
from standfirst.data.relevance import ImageRelevance
from standfirst.data.samples import LabelledSample, Sample
from standfirst.data.text import with_stop
from standfirst.model.bart.word_tokens import WordTokens

if TYPE_CHECKING:  # The network runs without pydantic.
    from standfirst.data.settings.training import ModelSettings, TrainSettings

SEPARATOR = -1  # k_CLS, among entities
_SEEN_LOGITS = 20  # about what sets the teacher's right image apart from an unrelated one
_LONGEST_TOKEN = 12  # characters, as a generous mean: what lies further is never tokenised


@dataclass(frozen=True)
class Example:
    text: list[int]  # <s> ... </s>
    entities: list[int]  # for each sentence, SEPARATOR and then rows of the graph
    images: NDArray[np.float16]  # [images, tokens, width]
    target: list[int]  # ... </s>, after <s> if the model opens its summaries with one
    teacher: list[float]  # a logit an image: what the scorer learns
    relevances: Sequence[ImageRelevance] = ()  # for each image, if the recipe joins the papers
    stage_tokens: dict[str, NDArray[Any]] = field(default_factory=dict)  # as in `Sample`
    truncated: bool = False  # whether the article goes on beyond `text`

    @property
    def size(self) -> int:
        """Count the positions that it takes in both encoders and the decoder."""
        images = len(self.images) * (self.images.shape[1] + 1)
        guidance = len(self.entities) + 2 * images if images else 0
        return len(self.text) + len(self.target) + guidance


@dataclass(frozen=True)
class ExampleMaker:
    tokenizer: Any  # a tokenizers.Tokenizer
    settings: "ModelSettings"
    positions: int
    image_start: int  # Images have fixed positions, from here to the last.
    bos: int
    eos: int
    forces_bos: bool = True

    def __call__(self, samples: Sequence[Sample]) -> list[Example]:
        """Make the examples for inference, which have no targets."""
        texts = self._tokenize([self._source_text(sample) for sample in samples])
        examples = []
        for sample, text in zip(samples, texts, strict=True):
            seen = sample.visual_tokens if self.settings.images != "none" else []
            relevances = sample.relevances if seen and self.settings.join else []
            room = self.image_start if seen else self.positions
            of_article = sum(len(t) for t in sample.stage_tokens.values() if t.ndim == 2)
            kept = text[: room - of_article - 2]
            unread = len(sample.article.text) > _LONGEST_TOKEN * self.positions
            examples.append(
                Example(
                    text=[self.bos, *kept, self.eos],
                    entities=entity_sequence(sample, room) if seen else [],
                    images=np.stack(seen) if seen else np.zeros((0, 0, 0), np.float16),
                    target=[],
                    teacher=[],
                    relevances=relevances,
                    stage_tokens=sample.stage_tokens,
                    truncated=unread or len(kept) < len(text),
                )
            )
        return examples

    def with_targets(self, labelled: Sequence[LabelledSample]) -> list[Example]:
        """Make the examples for training."""
        examples = self([one.sample for one in labelled])
        summaries = self._tokenize([[_target_text(one.labels)] for one in labelled])
        opening = [self.bos] if self.forces_bos else []
        return [
            replace(
                example,
                target=[*opening, *summary[: self.positions - 2], self.eos],
                teacher=_teacher(one, bool(example.relevances)) if len(example.images) else [],
            )
            for example, summary, one in zip(examples, summaries, labelled, strict=True)
        ]

    def _source_text(self, sample: Sample) -> list[str]:
        article, limit = sample.article, _LONGEST_TOKEN * self.positions
        sentences = [article.title, *(article.text[a:b] for a, b in article.sentences if a < limit)]
        sentences = [with_stop(text[:limit]) for text in sentences if text]
        return sentences if self.settings.sentence_marks else [" ".join(sentences)]

    def _tokenize(self, texts: list[list[str]]) -> list[list[int]]:
        """Tokenise each text's pieces, and join them by </s><s>."""
        pieces = [p.lower() if self.settings.lowercase else p for text in texts for p in text]
        encoded = ([self.eos, self.bos, *ids] for ids in self._words(pieces))
        return [list(chain.from_iterable(islice(encoded, len(text))))[2:] for text in texts]

    @cached_property
    def _words(self) -> WordTokens:
        return WordTokens(self.tokenizer)


def _teacher(labelled: LabelledSample, joined: bool) -> list[float]:
    """Return the teacher's logits.

    It knows no face, so an image gains if the summary names what was found in it.
    """
    if not joined:
        return labelled.teacher
    pairs = zip(labelled.teacher, labelled.named, strict=False)
    return [logit + _SEEN_LOGITS * named for logit, named in pairs]


def with_gold_images(
    example: Example, labelled: LabelledSample, settings: "TrainSettings"
) -> Example:
    """Move `train.gold_share` of the scorer's target from the teacher to the editor's images."""
    from scipy.special import softmax

    names = labelled.sample.article.images
    gold = np.array([names[index] in labelled.gold_images for index in labelled.sample.images])
    if not (settings.gold_share and example.teacher) or gold.all() or not gold.any():
        return example
    of_teacher = softmax(np.array(example.teacher) / settings.temperature)
    target = (1 - settings.gold_share) * of_teacher + settings.gold_share * gold / gold.sum()
    logits = settings.temperature * np.log(np.maximum(target, np.finfo(float).tiny))
    return replace(example, teacher=logits.tolist())


def _target_text(labels: Labels) -> str:
    return " ".join(map(with_stop, labels.summary.splitlines()))


def entity_sequence(sample: Sample, room: int) -> list[int]:
    """Return Eq. 3's input: each sentence gives a separator and then its entities.

    When that is too long, empty sentences go, and then the least useful mentions: repeats first,
    then rarely mentioned entities, common words before names, and late before early.
    """
    mentions = sample.mentions
    first = -1 if sample.article.title else 0  # The title is sentence -1.
    sentences = range(first, len(sample.article.sentences))
    crowded = len(mentions) + len(sentences) > room
    if crowded:
        mentions = _most_useful(mentions, room)
    by_sentence = defaultdict(list)
    for mention in mentions:
        by_sentence[mention["sentence"]].append(mention["entity"])
    order = sorted(by_sentence) if crowded else sentences
    return [entity for index in order for entity in (SEPARATOR, *by_sentence[index])] or [SEPARATOR]


def _most_useful(mentions: list[dict[str, Any]], room: int) -> list[dict[str, Any]]:
    counts = Counter(mention["entity"] for mention in mentions)
    first = {mention["entity"]: index for index, mention in reversed(list(enumerate(mentions)))}

    def rank(index: int) -> tuple[bool, int, int]:
        entity, label = mentions[index]["entity"], mentions[index]["label"]
        specific = " " in label or not label.islower()
        return first[entity] != index, -counts[entity] * (3 if specific else 1), index

    kept, sentences = list[int](), set[int]()
    for index in sorted(range(len(mentions)), key=rank):
        sentence = mentions[index]["sentence"]
        if len(kept) + len(sentences) + 1 + (sentence not in sentences) <= room:
            kept.append(index)
            sentences.add(sentence)
    return [mentions[index] for index in sorted(kept)]
