"""Resolving "Brady" to the article's "Tom Brady", whether or not the graph knows the latter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from standfirst.pipeline.linking.aliases import COMPANY_FORMS, Case, Form, Match
from standfirst.pipeline.linking.evidence import (
    continues_name,
    follows_first_name,
    inside_longer_name,
)
from standfirst.pipeline.linking.words import Passage, is_adjective


@dataclass
class Mention:
    passage: Passage
    match: Match
    evidence: dict[int, float]  # by entity
    short_for: "Mention | None" = None
    entity: int | None = None


def with_short_forms(
    mentions: list[Mention], passages: Sequence[Passage], prominent: Callable[[Mention], bool]
) -> list[Mention]:
    """Add the mentions that are short for a full name in the article.

    A stranger's surname is not linked to its namesake, unless that one is `prominent`.
    """
    full: dict[str, Mention] = {}
    for name in mentions:
        if short := _short_form(name):
            full.setdefault(short, name)
    resolved = []
    for passage in passages:
        starting_at = {m.match.start: m for m in mentions if m.passage is passage}
        strangers, done = set(), 0
        for index, word in enumerate(passage.words):
            mention = starting_at.get(index)
            if index < done or not (mention or word.capital or word.key in full):
                continue
            done = mention.match.end if mention else index + 1
            if done == index + 1 and (word.capital or not word.common) and not word.upper:
                if follows_first_name(passage, index) and not continues_name(passage, done, index):
                    strangers.add(word.key)
                if word.key in full and not inside_longer_name(passage, index, done):
                    mention = Mention(passage, Match(index, done, word.key, []), {}, full[word.key])
                elif mention and word.key in strangers and not prominent(mention):
                    mention = None
            if mention:
                resolved.append(mention)
    return resolved


def _short_form(mention: Mention) -> str | None:
    """Return a person's last word, or a company's first. "South China" has no short form."""
    words = mention.passage.words[mention.match.start : mention.match.end]
    named = any(c.case == Case.NAME and c.form < Form.LAST_NAME for c in mention.match.candidates)
    if not named or not 2 <= len(words) <= 4:
        return None
    if words[-1].key in COMPANY_FORMS:
        return None if words[0].common else words[0].key
    if words[-1].common:
        is_surname = len(words) == 2 and not words[0].common and words[-1].capital
        return words[-1].key if is_surname else None
    phrase = any(word.key in ("of", "the", "and", ",") for word in words)
    return None if phrase or is_adjective(words[0].key) else words[-1].key
