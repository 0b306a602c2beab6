"""How much of what an editor would write a text can be expected to say."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from standfirst.model.editing.story import Story
from standfirst.model.lexicon import lemmas_of

# The log-odds that an editor's description uses a word: a logistic regression, adjusted by ROUGE
# on the development articles of docs/summaries.md.
_BIAS = -3.5
_IN_TITLE = 1.6
_IN_DRAFTS = 1.2  # times the share of the drafts that hold the word
_EARLY = 2.3  # over the square root of the number of its first sentence
_FREQUENT = 5.5  # times the share of the sentences that hold it
_IN_TUNED_DRAFTS = 4.0  # Not fitted: a tuned model has learned what its editors write.
_AGAIN = 0.7  # times its chance: that a word which was used is used once more


class Salience:
    def __init__(self, story: Story, drafts: Sequence[str]) -> None:
        title = set(lemmas_of(story.article.title))
        drafted = Counter(lemma for draft in drafts for lemma in set(lemmas_of(draft)))
        first = story.first_places
        trust = _IN_TUNED_DRAFTS if story.tuned else _IN_DRAFTS
        self._chances = {}
        for lemma in first.keys() | drafted.keys() | title:
            logit = _BIAS + _IN_TITLE * (lemma in title)
            logit += trust * drafted[lemma] / max(len(drafts), 1)
            logit += _EARLY / math.sqrt(1 + first.get(lemma, math.inf))
            logit += _FREQUENT * story.frequency[lemma] / max(len(story.prose), 10)
            self._chances[lemma] = 1 / (1 + math.exp(-logit))

    def relevance(self, content: set[str]) -> float:
        """Return the mean chance that an editor uses these lemmas."""
        return sum(self._chances.get(lemma, 0) for lemma in sorted(content)) / max(len(content), 1)

    def expected_rouge(self, text: str, reference_words: int) -> float:
        """Return the ROUGE-1, in points, to expect against a reference of that length."""
        counts = Counter(lemmas_of(text))
        return 200 * self.gain(counts, {}) / max(counts.total() + reference_words, 1)

    def gain(self, counts: Counter[str], said: Mapping[str, int]) -> float:
        """Return how many of these lemmas an editor would also use, beyond those already said."""
        gain = 0.0
        for lemma, count in counts.items():
            chance, before = self._chances.get(lemma, 0), said.get(lemma, 0)
            for repeat in range(before, before + count):
                gain += chance * (_AGAIN * chance) ** repeat
        return gain
