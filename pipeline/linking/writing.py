"""The features of how a mention is written, whichever entity it may mean."""

from collections import Counter
from collections.abc import Sequence
from math import log

from standfirst.pipeline.linking.aliases import COMPANY_FORMS
from standfirst.pipeline.linking.mentions import NEVER_NAMES, Mention
from standfirst.pipeline.linking.words import (
    STOP_KEYS,
    Passage,
    Word,
    is_adjective,
    is_noun,
    is_verb,
)

_TITLES = frozenset(
    "mr mrs ms dr sir president chairman chairwoman chief ceo secretary minister prime senator sen "
    "rep gov governor mayor coach manager director spokesman spokeswoman king queen prince general "
    "gen judge".split()
)
_NO_PART_OF_A_NAME = _TITLES | NEVER_NAMES | STOP_KEYS | {"", "|"}
_INSIDE_NAMES = frozenset("- al bin da de del di du el van von".split())
_PLACING = frozenset("in from near at to".split())
_AGENT_ENDINGS = "er", "or", "ist", "ian", "ess", "man"
_NO_WORD = Word("", "|", "|", capital=False, upper=False, common=True)


class Writing:
    """An article's words, and what their spelling says about its mentions."""

    def __init__(self, passages: Sequence[Passage], mentions: list[Mention]) -> None:
        self._lower_cased = {
            word.key
            for passage in passages
            if passage.cased
            for word in passage.words
            if not word.capital
        }
        self._counts = Counter(mention.key for mention in mentions)
        self._marked = {mention.key for mention in mentions if _is_marked(mention)}
        # A word that ends or begins a name which the graph lacks: "Brady" in "Susan Brady".
        self._ends, self._starts = set[str](), set[str]()
        for mention in mentions:
            if _continues_name(mention, -1) and not _beside(mention, -1).common:
                self._ends.add(mention.key)
            if _continues_name(mention, 1):
                self._starts.add(mention.key)

    def features(self, mention: Mention) -> dict[str, float]:
        key, words = mention.key, mention.words
        content = [word for word in words if word.key and word.key not in STOP_KEYS] or words
        before, after = _beside(mention, -1), _beside(mention, 1)
        single = len(content) == 1
        initials = mention.passage.cased and content[0].upper and len(key) <= 4  # as "WHO" is
        common = all(word.common for word in content) and not initials
        name_before, name_after = _continues_name(mention, -1), _continues_name(mention, 1)
        return {
            "uncased": not mention.passage.cased,
            "one_word": single,
            "three_words": len(content) > 2,
            "initials": initials,
            "short": len(key) <= 3,
            "dictionary_words": common,
            "one_dictionary_word": single and common,
            "also_verb": single and is_verb(key),
            "also_adjective": single and is_adjective(key),
            "agent_noun": content[-1].singular.endswith(_AGENT_ENDINGS),
            "plural": content[-1].singular != content[-1].key,
            "capital": mention.passage.cased and content[0].capital,
            "marked_as_name": key in self._marked,
            "unmarked_dictionary_words": common and key not in self._marked,
            "also_lower_cased": content[0].capital and key in self._lower_cased and not initials,
            "repeats": log(min(self._counts[key], 8)),
            "name_before": name_before,
            "rare_name_before": name_before and not before.common,
            "name_after": name_after,
            "rare_word_before": not mention.passage.cased and not before.common,
            "rare_word_after": not mention.passage.cased and not after.common,
            "ends_other_name": key in self._ends,
            "starts_other_name": key in self._starts,
            "name_of_before": before.key == "of" and _continues_name(mention, -2),
            "of_name_after": after.key == "of" and _beside(mention, 2).capital,
            "company_after": after.key in COMPANY_FORMS,
            "title_before": before.key in _TITLES,
            "the_before": before.key == "the",
            "a_before": before.key in ("a", "an"),
            "placed": before.key in _PLACING,
            "noun_after": not after.capital and is_noun(after.key),
            "comma_before": before.key == "," and _beside(mention, -2).capital,
            "comma_after": after.key == "," and _beside(mention, 2).capital,
            "hyphenated": not before.key or not after.key,
        }


def _beside(mention: Mention, offset: int) -> Word:
    """Return the word so far before or after a mention, within its sentence."""
    passage, index = mention.passage, _position(mention, offset)
    if 0 <= index < len(passage.words) and (
        passage.sentence[index] == passage.sentence[mention.start]
    ):
        return passage.words[index]
    return _NO_WORD


def _position(mention: Mention, offset: int) -> int:
    return mention.start + offset if offset < 0 else mention.end - 1 + offset


def _is_marked(mention: Mention) -> bool:
    """Tell whether a NER model, or else a capital inside a sentence, marks it as a name."""
    passage, positions = mention.passage, range(mention.start, mention.end)
    if passage.names is not None:
        return any(index in passage.names for index in positions)
    return passage.cased and any(
        passage.words[index].capital and not passage.opens_sentence(index) for index in positions
    )


def _continues_name(mention: Mention, offset: int) -> bool:
    """Tell whether a word beside a mention looks like more of the same name."""
    passage, word, index = mention.passage, _beside(mention, offset), _position(mention, offset)
    if word.text in _INSIDE_NAMES and abs(offset) == 1:
        return _continues_name(mention, 2 * offset)
    if word.key in _NO_PART_OF_A_NAME:
        return False
    if passage.names is not None:
        return index in passage.names and passage.names[index] == passage.names.get(mention.start)
    return passage.cased and word.capital and not (word.common and passage.opens_sentence(index))
