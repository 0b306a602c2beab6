"""The index from a folded name to the entities that it may mean."""

import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from standfirst.pipeline.linking.words import STOP_KEYS, Passage, fold, singular

COMPANY_FORMS = frozenset(
    "inc incorporated corp corporation co company ltd limited plc llc ag sa nv gmbh group "
    "holdings".split()
)
_QUALIFIER = re.compile(r" \(.*\)$|, .*$")


class Form(IntEnum):
    """How a name stands to its entity, from the surest to the least sure."""

    LABEL = 0
    ALIAS = 1
    SHORTENED = 2  # without "(band)", ", Texas" or "Inc."
    LAST_NAME = 3
    FIRST_NAME = 4
    NATIONALITY = 5  # "French" for France


class Case(IntEnum):
    CONCEPT = 0  # written in any case, and in the plural too
    NAME = 1
    ACRONYM = 2


class Candidate(NamedTuple):
    entity: int
    form: Form
    case: Case


class Match(NamedTuple):
    start: int  # words of the passage
    end: int
    key: str
    candidates: list[Candidate]


class AliasIndex:
    def __init__(self, entities: Iterable[tuple[int, str]], name_parts: bool = True) -> None:
        """`entities` gives each number with its label and aliases, joined by tabs."""
        self.candidates: dict[str, list[Candidate]] = {}
        self.beginnings: set[str] = set()  # of the keys that have several words
        for entity, names in entities:
            seen = set[str]()
            for key, form, case in _keys(names.split("\t"), name_parts):
                usable = key and not key.isdecimal() and key not in seen and key not in STOP_KEYS
                if usable or case == Case.ACRONYM:
                    seen.add(key)
                    self.add(key, Candidate(entity, form, case))

    def add(self, key: str, candidate: Candidate) -> None:
        if key not in self.candidates:
            self.candidates[key] = []
            self.beginnings.update(key[:end] for end, letter in enumerate(key) if letter == " ")
        self.candidates[key].append(candidate)

    def matches_at(self, passage: Passage, start: int) -> list[Match]:
        """List the names that begin at this word, the longest first."""
        words, sentence = passage.words, passage.sentence
        matches, before = [], ""
        for index in range(start, len(words)):
            word = words[index]
            if sentence[index] != sentence[start]:
                break
            if not word.key:
                continue
            key = before + word.key
            found = self.candidates.get(key, [])
            if not found and word.singular != word.key:
                plural_of = self.candidates.get(before + word.singular, [])
                found = [c for c in plural_of if c.case == Case.CONCEPT]
            if found:
                matches.append(Match(start, index + 1, key, found))
            if key not in self.beginnings:
                break
            before = key + " "
        return matches[::-1]

    def openings(self, passage: Passage) -> list[int]:
        """List the words at which a name may begin."""
        names, beginnings = self.candidates, self.beginnings
        return [
            index
            for index, word in enumerate(passage.words)
            if word.key in names or word.key in beginnings or word.singular in names
        ]


def _keys(names: list[str], name_parts: bool) -> Iterator[tuple[str, Form, Case]]:
    """Yield the keys under which an entity is found, from the surest form to the least sure."""
    lower_cased = sum(name == name.lower() for name in names)
    concept = names[0] == names[0].lower() and 2 * lower_cased >= len(names)
    shortened = []
    for number, name in enumerate(names):
        case = Case.CONCEPT if concept else Case.NAME
        if (name.isupper() and " " not in name) or (not concept and len(name) <= 2):
            case = Case.ACRONYM
        key = fold(name)
        if len(key) < 2 or (case == Case.ACRONYM and not name.isupper()):
            continue
        yield key, Form.ALIAS if number else Form.LABEL, case
        if case != Case.ACRONYM:
            shortened.append((_shorten(name, key, concept), Form.SHORTENED, case))
    yield from shortened
    if name_parts:
        yield from ((key, form, Case.NAME) for key, form in _parts(names[0]) if len(key) > 2)


def _shorten(name: str, key: str, concept: bool) -> str:
    """Return a name's key without its qualifier, its article and its company form or plural."""
    if "(" in name or "," in name:
        key = fold(_QUALIFIER.sub("", name))
    words = key.split()
    if concept:
        words[-1:] = map(singular, words[-1:])
    while not concept and len(words) > 1 and words[-1] in COMPANY_FORMS | {"and"}:
        words.pop()
    if words[:1] == ["the"]:
        del words[0]
    return " ".join(words)


def _parts(label: str) -> Iterator[tuple[str, Form]]:
    """Yield the ends of a name that may stand for it: "Boston" and "Red Sox" for the team."""
    words = _QUALIFIER.sub("", label).split()
    if not 2 <= len(words) <= 5 or words[0] == "The":
        return
    for length in range(1, min(len(words), 3)):
        for part, form in (words[-length:], Form.LAST_NAME), (words[:length], Form.FIRST_NAME):
            if all(word[0].isupper() for word in part):
                yield fold(" ".join(part)), form
