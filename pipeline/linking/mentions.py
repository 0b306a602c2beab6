"""Finding the words of an article that may name an entity, and the candidates for each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from standfirst.pipeline.linking.aliases import (
    COMPANY_FORMS,
    AliasIndex,
    Candidate,
    Case,
    Form,
    Match,
)
from standfirst.pipeline.linking.words import STOP_KEYS, Passage, Word

_CALENDAR = frozenset(
    "january february march april may june july august september october november december "
    "jan feb aug sept oct nov dec monday tuesday wednesday thursday friday saturday sunday".split()
)
NEVER_NAMES = _CALENDAR | COMPANY_FORMS


@dataclass
class Mention:
    """A run of a passage's words, with the entities that it may mean."""

    passage: Passage
    start: int
    end: int
    key: str
    candidates: list[Candidate]

    @property
    def words(self) -> list[Word]:
        return self.passage.words[self.start : self.end]

    @property
    def span(self) -> tuple[int, int]:
        """The mention's offsets into its passage's text."""
        starts, last = self.passage.starts, self.end - 1
        return starts[self.start], starts[last] + len(self.passage.words[last].text)


def find_mentions(index: AliasIndex, passages: Sequence[Passage]) -> list[Mention]:
    """Find, at each word, the longest name that fits how the words are written."""
    mentions = [mention for passage in passages for mention in _longest(index, passage)]
    _add_short_forms(mentions)
    return mentions


def _longest(index: AliasIndex, passage: Passage) -> Iterator[Mention]:
    done = 0
    for start in index.openings(passage):
        if start < done:
            continue
        matches = index.matches_at(passage, start)
        for match in matches:
            if _is_qualified(match, matches):
                continue
            if candidates := _possible(passage, match):
                yield Mention(passage, start, match.end, match.key, candidates)
                done = match.end
                break


def _is_qualified(match: Match, matches: list[Match]) -> bool:
    """Tell whether a match is two mentions, as "Paris, Texas" is."""
    name, comma, qualifier = match.key.partition(" , ")
    if not comma or qualifier in COMPANY_FORMS:
        return False
    shorter = {c.entity for other in matches if other.key == name for c in other.candidates}
    return all(candidate.entity in shorter for candidate in match.candidates)


def _possible(passage: Passage, match: Match) -> list[Candidate]:
    """Keep the candidates that can be written so: a name has capitals, where the text has any."""
    words = passage.words[match.start : match.end]
    if match.key in NEVER_NAMES and (words[0].capital or not passage.cased):
        return []
    content = [word for word in words if word.key and word.key not in STOP_KEYS]
    if passage.cased:
        name = bool(content) and words[0].capital and not words[-1].text.islower()
        acronym = all(word.upper for word in words if word.key)
    else:
        name = bool(content) and words[0].key not in STOP_KEYS
        acronym = not all(word.common for word in words)
    written_as = {
        Case.CONCEPT: bool(content),
        Case.NAME: name,
        Case.ACRONYM: acronym or words[0].text.count(".") > 1,
    }
    candidates = [candidate for candidate in match.candidates if written_as[candidate.case]]
    if _describes_next_word(passage, match.end):
        return candidates
    return [candidate for candidate in candidates if candidate.form != Form.NATIONALITY]


def _describes_next_word(passage: Passage, end: int) -> bool:
    """Tell whether a word stands as "French" does in "French wine", and not for a language."""
    following = next((word.key for word in passage.words[end : end + 2] if word.key), "|")
    return following not in STOP_KEYS and following not in ("|", "language", "speaking")


def _add_short_forms(mentions: list[Mention]) -> None:
    """Make the article's "Tom Brady" a candidate for its "Brady", however many share the name."""
    short_for: dict[str, dict[int, Candidate]] = defaultdict(dict)
    for mention in mentions:
        first, *rest = mention.key.split()
        for entity, form, case in mention.candidates if rest else []:
            if case == Case.NAME and form < Form.LAST_NAME:
                short_for[first][entity] = Candidate(entity, Form.FIRST_NAME, case)
                short_for[rest[-1]][entity] = Candidate(entity, Form.LAST_NAME, case)
    for mention in mentions:
        if mention.key in short_for and any(c.case == Case.NAME for c in mention.candidates):
            known = {candidate.entity for candidate in mention.candidates}
            latest = list(short_for[mention.key].values())[-5:]
            mention.candidates += [c for c in latest if c.entity not in known]
