"""From an image's rows in the shards to what M4C reads, and from a caption to its targets."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from standfirst.data.detections import Detection, leading
from standfirst.data.samples import Regions
from standfirst.data.settings.captions import CaptionSettings
from standfirst.model.m4c.spelling import PHOC_SIZE, WordVectors, phoc
from standfirst.model.m4c.words import END, UNKNOWN, is_word, phrase, split_words


@dataclass(frozen=True)
class Scene:
    """An image's objects and its special tokens. The last five fields have a row a token."""

    objects: NDArray[np.float16]  # [objects, features]
    object_boxes: NDArray[np.float32]
    texts: list[str]
    visual: NDArray[np.float16]
    boxes: NDArray[np.float32]
    spelling: NDArray[np.float32]  # a word vector and a PHOC
    origins: NDArray[np.int64]  # [tokens, 2]: the source's number, and the token's rank in it


@dataclass(frozen=True)
class Example:
    scene: Scene
    targets: list[list[int]]  # each step's right answers; special tokens follow the vocabulary

    @property
    def size(self) -> int:
        return len(self.scene.objects) + len(self.scene.texts) + len(self.targets)


class ExampleMaker:
    def __init__(
        self,
        vocabulary: list[str],
        vectors: WordVectors,
        sources: Sequence[str],
        settings: CaptionSettings,
    ) -> None:
        self.vocabulary, self.vectors = vocabulary, vectors
        self.sources, self.settings = list(sources), settings
        self.spelling_size = vectors.table.shape[1] + PHOC_SIZE
        self._spelling = lru_cache(10_000)(lambda text: np.concatenate([vectors(text), phoc(text)]))

    def scene(self, detections: list[Detection], regions: Regions) -> Scene:
        """Gather what M4C reads of an image."""
        detections = leading(detections)
        boxes, features = regions.boxes, regions.features
        usable = [
            index
            for index, found in enumerate(detections)
            if found.text and found.source in self.sources
        ]
        usable, ranks = usable[: self.settings.special_tokens], Counter[str]()
        origins = []
        for source in (detections[index].source for index in usable):
            origins.append((self.sources.index(source), ranks[source]))
            ranks[source] += 1
        texts = [detections[index].wording for index in usable]
        return Scene(
            objects=features[: len(boxes)],
            object_boxes=boxes,
            texts=texts,
            visual=features[len(boxes) :][usable],
            boxes=_matrix([detections[index].box for index in usable], 4, np.float32),
            spelling=_matrix(list(map(self._spelling, texts)), self.spelling_size, np.float32),
            origins=_matrix(origins, 2, np.int64),
        )

    def targets(self, caption: str, texts: Sequence[str]) -> list[list[int]]:
        """Return each step's right answers: a word's vocabulary entry, and every equal token.

        A phrase that equals a token is one step, and so is a capitalised surname.
        """
        words, phrases = split_words(caption), list(map(phrase, texts))
        steps, index = list[list[int]](), 0
        while index < len(words):
            ends = [_end_of_match(words, index, wanted) for wanted in phrases]
            end = max([index + 1, *ends])
            answers = [len(self.vocabulary) + n for n, stop in enumerate(ends) if stop == end]
            if end == index + 1 and (entry := self._entries.get(words[index].casefold())):
                answers.append(entry)
            if answers or steps[-1:] != [[UNKNOWN]]:  # A stranger's whole name is one unknown.
                steps.append(answers or [UNKNOWN])
            index = end
        return [*steps, [END]][: self.settings.max_length]

    @cached_property
    def _entries(self) -> dict[str, int]:
        return {word.casefold(): index for index, word in enumerate(self.vocabulary)}


def _end_of_match(words: list[str], start: int, wanted: tuple[str, ...]) -> int:
    """Return where the phrase ends if it starts here, stops aside (George W. Bush), or 0."""
    if not wanted or not is_word(words[start]):
        return 0
    if words[start].casefold() == wanted[0]:
        following = [index for index in range(start, len(words)) if is_word(words[index])]
        places = following[: len(wanted)]
        if tuple(words[index].casefold() for index in places) == wanted:
            return places[-1] + 1
    is_surname = words[start][0].isupper() and words[start].casefold() == wanted[-1]
    return start + 1 if is_surname else 0


def _matrix(rows: Sequence[Any], columns: int, kind: type) -> NDArray[Any]:
    return np.array(rows, kind).reshape(len(rows), columns)
