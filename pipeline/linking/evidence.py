"""How far the way that words are written supports each entity that they may mean.

Evidence above zero makes a link on its own. Below zero, it needs the help of a prior or of
coherence with the article's other entities.
"""

import re
from collections import Counter
from dataclasses import dataclass

from standfirst.pipeline.linking.aliases import COMPANY_FORMS, Candidate, Case, Form, Match
from standfirst.pipeline.linking.words import STOP_KEYS, Passage, Word

EVIDENCE = {
    Form.LABEL: 2.0,
    Form.ALIAS: 1.5,
    Form.SHORTENED: 1.0,
    Form.LAST_NAME: -1.5,
    Form.FIRST_NAME: -2.0,
}
_WORK = re.compile(
    r"\b(film|movie|band|album|song|single|series|sitcom|show|novel|game|musical|duo|play)\b"
    r"(?! (act|direct|produc|editor|composer|studio|company|genre|developer|publisher|award"
    r"|festival|and|host|critic|industry|distribut))"
)
_COUNTRY = re.compile(r"(\w+ )?(country|republic|sovereign state)( in | of |$)")
_NATIONALITY = re.compile(r"(an|sh|ch|ese|i)$")
_TITLES = frozenset(
    "mr mrs ms dr sir president chairman chairwoman chief ceo secretary minister prime senator sen "
    "rep gov governor mayor coach manager director spokesman spokeswoman king queen prince general "
    "gen judge".split()
)
_CALENDAR = frozenset(
    "january february march april may june july august september october november december "
    "jan feb aug sept oct nov dec monday tuesday wednesday thursday friday saturday sunday".split()
)
_NEVER_NAMES = _CALENDAR | COMPANY_FORMS


class Kinds:
    """What the graph says of its entities that bears on how they are written."""

    def __init__(self, labels: list[str], descriptions: list[str]) -> None:
        # Films, bands and their like borrow their names, so a name alone is weak evidence of one.
        kinds = (
            f"{label.partition(' (')[2]} {text}"
            for label, text in zip(labels, descriptions, strict=True)
        )
        self.works = [bool(_WORK.search(kind)) for kind in kinds]
        # A country outranks the common word, as "china" does in lower-cased news.
        self.countries = [bool(_COUNTRY.match(description)) for description in descriptions]
        # Descriptions open with nationalities, and in an article too those are adjectives, which
        # name neither a language nor anyone called so.
        openers = Counter(text.partition(" ")[0] for text in descriptions if text[:1].isupper())
        self.adjectives = {
            word.lower()
            for word, count in openers.items()
            if count >= 5 and _NATIONALITY.search(word)
        }
        # In a graph of concepts, a common word is its entity. In an encyclopedia of names it labels
        # one narrow sense, such as "end" in football, which the article has to bear out.
        concepts = sum(label.islower() for label in labels)
        self.encyclopedic = len(labels) > 1000 and concepts < len(labels) / 4


@dataclass(frozen=True)
class _Writing:
    words: list[Word]
    content: list[Word]  # without the stop words
    cased: bool
    marked: bool  # as a name: by a capital inside a sentence, or by a NER model
    recognised: bool  # by a NER model
    common: bool  # All its words are in the dictionary.
    also_lower: bool  # The article has it in lower case too.


def weigh_match(
    passage: Passage, match: Match, lowered: set[str], kinds: Kinds
) -> dict[int, float]:
    """Return the evidence by entity, for those that the words can mean at all."""
    words = passage.words[match.start : match.end]
    if match.key in _NEVER_NAMES and (words[0].capital or not passage.cased):
        return {}
    content = [word for word in words if word.key and word.key not in STOP_KEYS]
    concepts = [c for c in match.candidates if c.case == Case.CONCEPT and content]
    common = all(word.common for word in content)
    if kinds.encyclopedic and (common or len(match.key) <= 2):
        support = -5.0 if len(content) == 1 else 1.0
        evidence = {c.entity: support for c in concepts if c.form == Form.LABEL}
    else:
        evidence = {c.entity: 1.0 for c in concepts}
    last = (content or words)[-1]
    if passage.cased and not last.capital and not last.key.isdecimal():
        return evidence
    if match.key in kinds.adjectives or inside_longer_name(passage, match.start, match.end):
        return evidence
    recognised = any(first < match.end and match.start < end for first, end in passage.names or [])
    inner = (
        w.capital and not passage.opens_sentence(index)
        for index, w in enumerate(words, match.start)
    )
    marked = recognised or (passage.cased and passage.names is None and any(inner))
    also_lower = passage.cased and match.key in lowered
    writing = _Writing(words, content, passage.cased, marked, recognised, common, also_lower)
    for candidate in match.candidates:
        if candidate.case == Case.CONCEPT:
            continue
        if candidate.case == Case.ACRONYM:
            value = _as_acronym(writing)
        else:
            value = _as_name(writing, candidate, kinds)
        if value is not None:
            evidence.setdefault(candidate.entity, value)
    return evidence


def _as_acronym(writing: _Writing) -> float | None:
    shouted = all(word.upper for word in writing.words if word.key)
    if (shouted and writing.cased) or writing.words[0].text.count(".") > 1:
        return 1.0
    if writing.cased or writing.common:
        return None
    return 0.5 if len(writing.words[0].key) > 2 else -1.0


def _as_name(writing: _Writing, candidate: Candidate, kinds: Kinds) -> float | None:
    work = kinds.works[candidate.entity]
    doubt = 1 if work else 0
    evidence, single = EVIDENCE[candidate.form], len(writing.content) == 1
    part = candidate.form >= Form.LAST_NAME
    untitled = writing.cased and not writing.words[0].capital  # "in America" is not the film.
    if not writing.content or (work and (part or untitled)):
        return None
    if writing.recognised:
        return evidence - doubt
    if not writing.common:
        return evidence - doubt * (1 if writing.marked else 2)
    if writing.marked:
        # One capitalised dictionary word is a poor sign of a name that is really a longer one.
        borrowed = single and (work or candidate.form != Form.LABEL or writing.also_lower)
        return evidence - (3 if borrowed else doubt)
    if work or part or writing.also_lower:
        return None
    return evidence - (3 if single and not kinds.countries[candidate.entity] else 1)


def continues_name(passage: Passage, index: int, beside: int) -> bool:
    if not 0 <= index < len(passage.words) or passage.sentence[index] != passage.sentence[beside]:
        return False
    word, others = passage.words[index], (_TITLES, _NEVER_NAMES, STOP_KEYS)
    return (
        passage.cased and word.capital and not word.upper and all(word.key not in o for o in others)
    )


def follows_first_name(passage: Passage, index: int) -> bool:
    return continues_name(passage, index - 1, index) and not passage.words[index - 1].common


def inside_longer_name(passage: Passage, start: int, end: int) -> bool:
    """Tell whether a word is part of a name, as "Washington" is in "Denzel Washington"."""
    if end - start > 1 or passage.words[start].upper:
        return False
    if passage.words[start].common and start and not passage.opens_sentence(start - 1):
        return any(continues_name(passage, index, start) for index in (start - 1, end))
    return continues_name(passage, end, start) or follows_first_name(passage, start)
