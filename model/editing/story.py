"""What the editor knows of an article."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from standfirst.data.records import Article
from standfirst.model.editing.prose import MOST_SENTENCES
from standfirst.model.lexicon import content_lemmas, is_common, lemmas_of
from standfirst.model.metrics.support import Evidence

_NAMES_WITHIN = 20_000  # characters
_FULL_NAME = re.compile(r"\b(?=([A-Z][a-z]+) ([A-Z][a-z]+)\b(?! [A-Z]))")


@dataclass(frozen=True)
class Story:
    article: Article
    prose: list[str]  # its sentences, without headings and boilerplate
    english: bool  # The rules of grammar are for English alone.
    aliases: list[str]  # the graph's names for its entities
    tuned: bool = False  # whether the model has learned to reword as its editors do

    @property
    def truncated(self) -> bool:
        return bool(self.prose) and len(self.article.sentences) > MOST_SENTENCES

    def as_prose(self) -> Article:
        """Return the article with only its prose, since a model copies headings and bylines."""
        spans, start = [], 0
        for sentence in self.prose:
            spans.append([start, start + len(sentence)])
            start += len(sentence) + 1
        return replace(self.article, text=" ".join(self.prose), sentences=spans)

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(f"{self.article.title}\n{self.article.text}", self.aliases)

    @cached_property
    def title_lemmas(self) -> set[str]:
        return content_lemmas(self.article.title)

    @cached_property
    def sentence_lemmas(self) -> list[set[str]]:
        return [set(lemmas_of(sentence)) for sentence in self.prose]

    @cached_property
    def frequency(self) -> Counter[str]:
        """Count the sentences that hold each lemma."""
        return Counter(lemma for lemmas in self.sentence_lemmas for lemma in lemmas)

    @cached_property
    def first_places(self) -> dict[str, int]:
        """Return the first sentence that holds each lemma."""
        places: dict[str, int] = {}
        for place, lemmas in enumerate(self.sentence_lemmas):
            for lemma in lemmas:
                places.setdefault(lemma, place)
        return places

    @cached_property
    def bigrams(self) -> set[tuple[str, str]]:
        texts = [self.article.title, *self.prose]
        return {pair for text in texts for pair in pairwise(lemmas_of(text))}

    @cached_property
    def name_parts(self) -> set[str]:
        """Collect both words of names such as "Ana Paz"."""
        parts = set()
        for first, last in _FULL_NAME.findall(self.article.text[:_NAMES_WITHIN]):
            if not is_common(first.lower()):
                parts |= {first, last}
        return parts

    def source_of(self, lemmas: set[str]) -> tuple[int, float]:
        """Return the sentence that holds most of these lemmas, and the share that is found in it,
        in the title, or in one more sentence. A model invents by joining words from all over."""
        sentences = self.sentence_lemmas
        place = max(range(len(sentences)), key=lambda index: len(lemmas & sentences[index]))
        rest = lemmas - sentences[place] - self.title_lemmas
        missing = min(len(rest - sentence) for sentence in sentences)
        return place, 1 - missing / max(len(lemmas), 1)
