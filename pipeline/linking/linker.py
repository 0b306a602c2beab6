"""The linker: find mentions, shortlist their candidates, and score those in their context."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from standfirst.data.graphs.graph import EmbeddedGraph
from standfirst.pipeline.linking.aliases import Case
from standfirst.pipeline.linking.candidates import Candidates, tabulate
from standfirst.pipeline.linking.context import coherence, shared_words, similarity
from standfirst.pipeline.linking.encoder import SentenceEncoder
from standfirst.pipeline.linking.entities import Entities
from standfirst.pipeline.linking.mentions import Mention, find_mentions
from standfirst.pipeline.linking.scorer import Scorer, read_weights
from standfirst.pipeline.linking.words import Passage, Reader

_SHORTLISTED = 0.003  # the least probability, before the context is read
_SURE = 0.35  # the least confidence of a link
_SURE_OF_A_PERSON = 0.6  # A wrong person is the worst error.


class Choice(NamedTuple):
    entity: int
    confidence: float
    sure: bool = True  # enough to be linked


class Linker:
    """Links articles to one graph. The encoder is of use only if the graph has descriptions."""

    def __init__(
        self, graph: EmbeddedGraph, ner: str = "", encoder: SentenceEncoder | None = None
    ) -> None:
        self.reader = Reader(ner)
        self.entities = Entities(graph)
        self.encoder = encoder
        self.use_weights(read_weights())

    def use_weights(self, weights: dict[str, Any]) -> None:
        final = weights["with_encoder" if self.encoder else "without_encoder"]
        self._first = Scorer(weights["groups"], weights["shortlist"])
        self._final = Scorer(weights["groups"], final)

    def link(self, title: str, text: str, sentences: list[list[int]]) -> list[dict[str, Any]]:
        """Return the links of the title and then of the text, in order."""
        passages = self.reader.read(title, []), self.reader.read(text, sentences)
        mentions = find_mentions(self.entities.index, passages)
        chosen, doubtful = self._take_concepts(mentions)
        numbers = list(doubtful)
        choices = self._choose(f"{title}\n{text}", passages, list(doubtful.values()))
        for index, choice in choices.items():
            number = numbers[index]
            if choice.sure:
                chosen[number] = choice
            elif number in chosen:
                chosen[number] = Choice(chosen[number].entity, 1 - choice.confidence)
        return [self._row(mentions[number], chosen[number]) for number in sorted(chosen)]

    def read_context(
        self,
        article: str,
        passages: Sequence[Passage],
        mentions: list[Mention],
        table: Candidates,
        first: Scorer,
    ) -> Candidates:
        """Keep the candidates that `first` finds possible, with the features of their context."""
        belief = first.probabilities(table)
        shortlisted = belief > _SHORTLISTED
        table, belief = table.take(shortlisted), belief[shortlisted]
        if not shortlisted.any():
            return table
        features = shared_words(self.entities, passages, mentions, table)
        features |= coherence(self.entities, mentions, table, belief)
        if self.encoder:
            features |= similarity(self.encoder, self.entities, article, mentions, table)
        return table.with_features(features)

    def _take_concepts(
        self, mentions: list[Mention]
    ) -> tuple[dict[int, Choice], dict[int, Mention]]:
        """Return the concepts that words stand for, and the mentions to score; both by number.

        Outside an encyclopedia a word is its concept, unless it turns out to be a name.
        """
        if self.entities.encyclopedic:
            return {}, dict(enumerate(mentions))
        chosen, doubtful = {}, {}
        for number, mention in enumerate(mentions):
            if concepts := [c for c in mention.candidates if c.case == Case.CONCEPT]:
                chosen[number] = Choice(min(concepts, key=lambda c: c.form).entity, 1.0)
            if names := [c for c in mention.candidates if c.case != Case.CONCEPT]:
                doubtful[number] = replace(mention, candidates=names)
        return chosen, doubtful

    def _choose(
        self, article: str, passages: Sequence[Passage], mentions: list[Mention]
    ) -> dict[int, Choice]:
        """Return the likeliest entity of each mention that has a possible one, by its number."""
        if not mentions:
            return {}
        table = tabulate(self.entities, passages, mentions)
        table = self.read_context(article, passages, mentions, table, self._first)
        if not len(table.entity):
            return {}
        confidence = self._final.probabilities(table)
        if not self.entities.encyclopedic:
            of_any = table.over_mention(np.add, confidence)
            confidence = np.where(_spells_an_entity(table), confidence / of_any, confidence)
        features = table.features
        # Without a description, a part of a name may well be a person's.
        person = features["person"] | (features["part_of_name"] & ~features["described"])
        sure = confidence >= np.where(person, _SURE_OF_A_PERSON, _SURE)
        best = np.lexsort((-confidence, table.mention))[table.starts]
        columns = (values[best].tolist() for values in (table.entity, confidence, sure))
        return dict(zip(table.mention[best].tolist(), map(Choice, *columns), strict=True))

    def _row(self, mention: Mention, choice: Choice) -> dict[str, Any]:
        start, end = mention.span
        return {
            "entity": choice.entity,
            "id": self.entities.ids[choice.entity],
            "label": self.entities.labels[choice.entity],
            "sentence": mention.passage.sentence[mention.start],
            "start": start,
            "end": end,
            "confidence": choice.confidence,
        }


def _spells_an_entity(table: Candidates) -> NDArray[np.bool_]:
    """Tell which rows' mentions are a whole name, of an entity that is no more than its name.

    A graph built from a corpus has one "Florida", with no description to tell it from a namesake.
    The scorer then chooses among the candidates, and "none of them" is no answer.
    """
    features = table.features
    spelled = (features["label"] | features["alias"]) & ~features["described"]
    spelled &= features["unmarked_dictionary_words"] == 0
    for in_longer_name in "rare_name_before", "name_after", "ends_other_name":
        spelled &= features[in_longer_name] * features["one_word"] == 0
    spells: NDArray[np.bool_] = table.over_mention(np.logical_or, spelled)
    return spells
