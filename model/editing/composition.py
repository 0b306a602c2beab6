"""Choosing the sentences that say most and read well together, within a number of words."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from standfirst.data.settings.decoding import WordRange
from standfirst.model.editing.candidates import Candidate
from standfirst.model.editing.grammar import is_statement
from standfirst.model.editing.salience import Salience
from standfirst.model.editing.standing import announces, loose_ends, presupposed
from standfirst.model.editing.story import Story

_WIDTH = 24  # passages that are extended at each step
_REFERENCE_WORDS = 35  # in a usual description
_ORDINARY_GAIN = 0.25  # the chance that an editor uses a word of no special salience
_RELEVANT = 0.3  # the mean chance of a sentence's words, from which it is no tangent
_MOST_SURPRISE = 15  # nats

# Costs are in points of expected ROUGE-1. A sentence costs these wherever it stands.
_SENTENCE = 1.0  # One long sentence reads better than three short ones.
_SHORTENED = 0.7
_THIN = 2.0  # for each content word under four
_FRAGMENT = 4.0
_SEAM = 0.3  # each
_RISK = 2.5  # each
_UNGROUNDED = 12.0  # times the share of its words
# It costs these by its share of the summary's words.
_LATE = 0.5  # times the logarithm of its place in the article
_SURPRISE = 0.3  # a nat
_ANNOUNCES = 4.0  # a credit
# It costs these by what comes before it.
_LOOSE_END = 2.0
_PRESUPPOSED = 1.5  # for each thing that nothing has introduced
_TANGENT = 5.0  # at most
_JUMP = 2.0  # unless it was written to follow the last sentence
_BACKWARDS = 3.0  # for a jump to an earlier part of the article
_OFF_TOPIC = 1.5  # for a jump to words that neither the title nor the passage has
# A passage costs this, and one more for each missing word.
_TOO_SHORT = 10.0


@dataclass(frozen=True)
class _Option:
    """A candidate with what it costs."""

    candidate: Candidate
    cost: float  # wherever it stands
    cost_alone: float  # unless it follows the sentence that it was written to follow
    cost_of_tangent: float  # unless it follows the sentence that the article has before it
    presupposed: list[set[str]]


@dataclass(frozen=True)
class _Passage:
    sentences: tuple[Candidate, ...] = ()
    words: int = 0
    said: dict[str, int] = field(default_factory=dict)  # how often, by lemma
    gain: float = 0  # the words that it can be expected to share with an editor's
    cost: float = 0

    @property
    def merit(self) -> float:
        return 200 * self.gain / (self.words + _REFERENCE_WORDS) - self.cost


@dataclass(frozen=True)
class Composer:
    story: Story
    salience: Salience

    def best(self, pool: Sequence[Candidate], length: WordRange) -> str:
        """Search for the best passage that is no longer than asked, a sentence at a time."""

        def worth(passage: _Passage) -> float:
            missing = length.least - passage.words
            return passage.merit - (_TOO_SHORT + missing if missing > 0 else 0)

        options = [self._priced(candidate, length) for candidate in pool]
        found = []
        growing = [_Passage()]
        while extended := [
            self._extended(passage, option)
            for passage in growing
            for option in options
            if passage.words + option.candidate.words <= length.most
            and _can_follow(passage, option.candidate)
        ]:
            found.append(max(extended, key=worth))
            unfinished = (passage for passage in extended if passage.words < length.most - 3)
            growing = sorted(unfinished, key=_promise, reverse=True)[:_WIDTH]
        best = max(found, key=worth, default=_Passage())
        return " ".join(sentence.text for sentence in best.sentences)

    def _priced(self, candidate: Candidate, length: WordRange) -> _Option:
        text, source = candidate.text, candidate.source
        share = candidate.words / max(length.most, _REFERENCE_WORDS)
        cost = _SENTENCE + _SHORTENED * (text != source.text)
        cost += _SURPRISE * share * min(candidate.surprise, _MOST_SURPRISE)
        if not self.story.tuned:
            cost += _SEAM * source.seams + _UNGROUNDED * (1 - source.grounding)
            cost += _RISK * source.risks + _LATE * share * math.log1p(source.place)
        tangent = _TANGENT * max(0, 1 - self.salience.relevance(candidate.content) / _RELEVANT)
        if not self.story.english:
            return _Option(candidate, cost, 0, tangent, [])
        cost += _FRAGMENT * (not is_statement(text)) + _THIN * max(0, 4 - len(candidate.content))
        cost -= _ANNOUNCES * share * announces(text)
        needs = presupposed(text, source.place, self.story)
        unmet = [lemmas for lemmas in needs if not lemmas & self.story.title_lemmas]
        return _Option(candidate, cost, _LOOSE_END * loose_ends(text), tangent, unmet)

    def _extended(self, passage: _Passage, option: _Option) -> _Passage:
        sentence, cost = option.candidate, passage.cost + option.cost
        cost += _PRESUPPOSED * sum(lemmas.isdisjoint(passage.said) for lemmas in option.presupposed)
        last_place = passage.sentences[-1].source.place if passage.sentences else -1
        if sentence.source.place not in (last_place, last_place + 1):
            cost += option.cost_of_tangent
        if not _continues(passage, sentence):
            cost += option.cost_alone
            if passage.sentences:
                cost += _JUMP + _BACKWARDS * (sentence.source.place < last_place)
                topic = self.story.title_lemmas | passage.said.keys()
                cost += _OFF_TOPIC * sentence.content.isdisjoint(topic)
        said = Counter(passage.said)
        said.update(sentence.counts)
        gain = passage.gain + self.salience.gain(sentence.counts, passage.said)
        words = passage.words + sentence.words
        return _Passage((*passage.sentences, sentence), words, said, gain, cost)


def _promise(passage: _Passage) -> float:
    """Rank unfinished passages of any length, by taking off what ordinary words would gain."""
    return 3 * (passage.gain - _ORDINARY_GAIN * passage.words) - passage.cost


def _continues(passage: _Passage, sentence: Candidate) -> bool:
    return bool(passage.sentences) and passage.sentences[-1].source.text in sentence.source.follows


def _can_follow(passage: _Passage, sentence: Candidate) -> bool:
    """Refuse a sentence that says an earlier one again, or that needs one which is not there."""
    for earlier in passage.sentences:
        shared = len(earlier.content & sentence.content)
        fewest = min(len(earlier.content), len(sentence.content))
        if earlier.source is sentence.source or shared > max(0.4 * fewest, min(2, fewest - 1)):
            return False
    return not sentence.leans_back or _continues(passage, sentence)
