"""The index from a folded name to the entities that it may mean."""

import re
from collections import defaultdict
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
        self.candidates: dict[str, list[Candidate]] = defaultdict(list)
        for entity, names in entities:
            seen = set[str]()
            for key, form, case in _keys(names.split("\t"), name_parts):
                usable = key and not key.isdecimal() and key not in seen and key not in STOP_KEYS
                if usable or case == Case.ACRONYM:
                    seen.add(key)
                    self.candidates[key].append(Candidate(entity, form, case))
        self.candidates = dict(self.candidates)
        self.beginnings = {
            key[:index]
            for key in self.candidates
            for index, letter in enumerate(key)
            if letter == " "
        }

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
    concept = names[0] == names[0].lower() and 2 * sum(n == n.lower() for n in names) >= len(names)
    shortened = []
    for number, name in enumerate(names):
        case = Case.CONCEPT if concept else Case.NAME
        if (name.isupper() and " " not in name) or (not concept and len(name) <= 2):
            case = Case.ACRONYM
        key = fold(name)
        if len(key) < 2 or (case == Case.ACRONYM and not name.isupper()):
            continue
        yield key, Form.ALIAS if number else Form.LABEL, case
        words = (
            fold(_QUALIFIER.sub("", name)).split() if "(" in name or "," in name else key.split()
        )
        if concept:
            words[-1:] = map(singular, words[-1:])
        while not concept and len(words) > 1 and words[-1] in COMPANY_FORMS | {"and"}:
            words.pop()
        if words[:1] == ["the"]:
            del words[0]
        shortened.append((" ".join(words), Form.SHORTENED, case))
    yield from (short for short in shortened if short[2] != Case.ACRONYM)
    parts = names[0].split()
    if name_parts and 2 <= len(parts) <= 3 and all(p[0].isupper() and p[-1] != "," for p in parts):
        for part, form in (parts[-1], Form.LAST_NAME), (parts[0], Form.FIRST_NAME):
            key = fold(part)
            if len(key) > 2:
                yield key, form, Case.NAME
