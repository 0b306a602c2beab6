"""How far an article is about the faces and signs in its images. This joins the two papers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from standfirst.data.detections import Detection
from standfirst.data.records import Article
from standfirst.data.stop_words import COMMONEST_WORDS
from standfirst.data.store.keys import digest

_WORD = re.compile(r"\w+")
_IGNORED_ON_SIGNS = COMMONEST_WORDS | {"new"}
_IN_TITLE, _IN_LEAD, _IN_BODY = 1.0, 0.6, 0.1  # the last for each mention, up to three

_LEAD_SENTENCES = 2


@dataclass(frozen=True)
class ImageRelevance:
    """What one image shows of its article."""

    entities: list[int]  # rows of the graph
    in_story: float  # from 0 to 1


def detected_text(detections: Sequence[Detection]) -> tuple[str, str]:
    """Return the key and the text that the linker reads of an image: names, and then signs."""
    names, words = _names_and_words(detections)
    text = "\n".join(filter(None, [*names, " ".join(words)]))
    return digest(text), text


def relevances(
    article: Article,
    mentions: Sequence[dict[str, Any]],
    images: Sequence[tuple[list[Detection], list[int]]],  # detections, and the entities among them
) -> list[ImageRelevance]:
    """Measure how prominent each image's names, words and entities are in the article."""
    if not any(detections for detections, _ in images):
        return [ImageRelevance([], 0)] * len(images)
    lead_end = article.sentences[:_LEAD_SENTENCES][-1][1] if article.sentences else 0
    lead = article.text[:lead_end]
    story = _prominence(_words(article.title), _words(lead), _words(article.text))
    story |= _prominence(
        [mention["entity"] for mention in mentions if mention["sentence"] < 0],
        [mention["entity"] for mention in mentions if mention["sentence"] < _LEAD_SENTENCES],
        [mention["entity"] for mention in mentions],
    )
    return [
        ImageRelevance(entities, _aboutness(detections, entities, story))
        for detections, entities in images
    ]


def named_in_summary(detections: list[Detection], summary: str) -> float:
    """Measure, from 0 to 1, how far a reference summary names what was found in an image."""
    return _aboutness(detections, [], _prominence(_words(summary), [], []))


def _aboutness(
    detections: list[Detection], entities: list[int], prominence: dict[Any, float]
) -> float:
    """Score the most prominent of each face, the words and the entities.

    One word that matters on a sign counts for more than one among the hundreds of a screenshot.
    """
    people, signs = _names_and_words(detections)
    names = map(_words, people)
    words = {word for word in _words(" ".join(signs)) if len(word) > 2} - _IGNORED_ON_SIGNS
    groups: list[set[Any]] = [*({name[-1]} for name in names if name), words, set(entities)]
    scores = [
        sum(prominence.get(item, 0) for item in group) / max(len(group), 1) ** 0.75
        for group in groups
    ]
    return min(1, max(scores))


def _names_and_words(detections: Sequence[Detection]) -> tuple[list[str], list[str]]:
    names = [found.wording for found in detections if found.text and found.source == "faces"]
    return names, [found.wording for found in detections if found.source != "faces"]


def _prominence(title: list[Any], lead: list[Any], body: list[Any]) -> dict[Any, float]:
    counted = {item: _IN_BODY * min(count, 3) for item, count in Counter(body).items()}
    return counted | dict.fromkeys(lead, _IN_LEAD) | dict.fromkeys(title, _IN_TITLE)


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())
