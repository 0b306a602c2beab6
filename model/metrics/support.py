"""Names and numbers that a summary states and its article does not."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import pairwise

from standfirst.data.stop_words import STOP_WORDS
from standfirst.data.text import sentence_spans, without_accents
from standfirst.model.lexicon import is_common, is_listed_name, lemma, parts_of_speech

Run = list[re.Match[str]]

_TERM = re.compile(r"\d+(?:[.,:]\d+)*|\b(?:[^\W\d_]\.){2,}|[^\W\d_]+")
_SPELLED = (
    "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"
).split()
_DIGITS = dict(zip(_SPELLED, map(str, [*range(2, 20), *range(20, 100, 10)]), strict=True))
_SCALES = frozenset("hundred thousand million billion trillion dozen".split())
_ORDINALS = frozenset("second third fourth fifth sixth seventh eighth ninth tenth".split())
_NUMBER_WORDS = _SCALES | _ORDINALS | _DIGITS.keys()
_OPENERS = STOP_WORDS - _NUMBER_WORDS - {"us", "may", "will", "who"}
_NEAR = 3  # terms: "Obama, the president" supports "President Obama"


def unsupported(summary: str, article: str, aliases: Iterable[str] = ()) -> list[str]:
    """List the names and numbers that the article lacks, as the summary writes them.

    `aliases` are other names of the article's entities. Who did what is not checked.
    """
    return Evidence(article, aliases).unsupported(summary)


class Evidence:
    """The terms of an article, in any letter case, and which of them stand near each other."""

    def __init__(self, article: str, aliases: Iterable[str] = ()) -> None:
        self._text = "\n".join([article, *aliases])
        self._places: dict[str, set[int]] = {}
        for place, term in enumerate(map(_plain, _TERM.findall(self._text))):
            self._places.setdefault(term, set()).add(place)

    def unsupported(self, summary: str) -> list[str]:
        flagged = []
        for start, end in sentence_spans(summary):
            for run in _claims(summary, start, end):
                if not self._supports([found[0] for found in run]):
                    flagged.append(summary[run[0].start() : run[-1].end()])
        return list(dict.fromkeys(flagged))

    def has(self, text: str) -> bool:
        """Tell whether the article has the first term of this text."""
        return all(self._knows(_plain(term)) for term in _TERM.findall(text)[:1])

    def _knows(self, term: str) -> bool:
        if term in self._places or (term == "1" and "one" in self._places):
            return True
        return term in self._initials

    @cached_property
    def _initials(self) -> set[str]:
        return _initials(_runs(self._text, 0, len(self._text)))

    def _supports(self, terms: list[str]) -> bool:
        """Ana Paz and Bo Ruiz do not support Ana Ruiz, nor 3 men and a million 3 million."""
        plain = [_plain(term) for term in terms if term not in ("I", "A", "The")]
        if not all(map(self._knows, plain)):
            return False
        return all(self._are_near(*pair) for pair in pairwise(plain))

    def _are_near(self, first: str, second: str) -> bool:
        if first not in self._places or second not in self._places:  # It is known as initials.
            return True
        gaps = range(-_NEAR, _NEAR + 1)
        later = self._places[second]
        return any(place + gap in later for place in self._places[first] for gap in gaps)


def _claims(text: str, start: int, end: int) -> Iterator[Run]:
    """Yield the names and numbers of one sentence."""
    uncased = text[start + 1 : end].islower()
    for run in _runs(text, start, end):
        before = text[start : run[0].start()]
        opens = not before.strip("\"'“‘( ") or before.endswith((' "', " '", "“", "‘", ": "))
        first = run[0][0]
        if opens and first.lower() in _OPENERS:
            run = run[1:]
        elif len(run) == 1 and (opens or first.islower()):
            in_contraction = before.endswith(("'", "’")) or text[run[0].end() :][:2] in ("'t", "’t")
            if not opens and in_contraction:
                continue
            if not _is_number(first) and not _may_be_name(first, opens or uncased):
                continue
        if run:
            yield run


def _may_be_name(term: str, case_is_hidden: bool) -> bool:
    """Judge a word that no capital marks as a name, by the dictionary."""
    word = term.lower()
    if term not in (word, word.capitalize()):
        return True
    if len(word) < 3 or not is_common(word):
        return len(word) >= 3
    if term != word and parts_of_speech(word) == {"noun"} and lemma(word) == word:
        return True  # "Apple said", where a common noun would have had an article.
    return case_is_hidden and word not in STOP_WORDS and is_listed_name(word)


def _runs(text: str, start: int, end: int) -> list[Run]:
    """Split a text into terms, and join capitalised words, and a number and its scale."""
    runs: list[Run] = []
    for found in _TERM.finditer(text, start, end):
        if runs and _continues(runs[-1][-1], found):
            runs[-1].append(found)
        else:
            runs.append([found])
    return runs


def _continues(last: re.Match[str], found: re.Match[str]) -> bool:
    if last.string[last.end() : found.start()] not in (" ", "-"):
        return False
    if found[0] in _SCALES:
        return _is_number(last[0])
    return last[0][0].isupper() and found[0][0].isupper()


def _initials(runs: list[Run]) -> set[str]:
    """Collect initials: the United States Air Force supports both U.S. and USAF."""
    initials: set[str] = set()
    for run in runs:
        letters = "".join(_plain(found[0])[:1] for found in run[:8])
        for start in range(len(letters) - 1):
            initials.update(letters[start:end] for end in range(start + 2, len(letters) + 1))
    return initials


def _is_number(word: str) -> bool:
    return word[0].isdigit() or word.lower() in _NUMBER_WORDS


@lru_cache(maxsize=1 << 16)
def _plain(term: str) -> str:
    """Fold a term: 1,000 is 1000, three is 3, U.S. is US, and Chávez is Chavez."""
    term = term.replace("." if term[0].isalpha() else ",", "")
    plain = without_accents(term.casefold())
    return _DIGITS.get(plain, plain)
