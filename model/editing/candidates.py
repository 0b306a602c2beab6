"""The sentences that a summary may be made of: the drafts', the article's, and shorter forms."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from standfirst.data.stop_words import STOP_WORDS
from standfirst.model.editing.drafts import Draft, Reader, Reading
from standfirst.model.editing.grammar import capitalized, shortenings, without_preamble
from standfirst.model.editing.salience import Salience
from standfirst.model.editing.standing import announces, is_printable, leans_back
from standfirst.model.editing.story import Story
from standfirst.model.lexicon import content_lemmas, lemmas_of, parts_of_speech

_OPENING = 6  # sentences of the article that are always candidates
_MOST_SALIENT = 14  # further ones, from the drafts and the article
_SEARCHED = 40  # sentences of the article that those are found among
_UNREAD = Reading(surprise=0)
_DEFINITION = re.compile(r"\b(?:is|was) (?:an?|the) (\w+ \w+)")
_RUN_ON = re.compile(r"""(\w+)["'”’)]? (A|An|The|It|He|She|We|They|This) [a-z]""")


@dataclass(frozen=True)
class Sentence:
    """A sentence as a draft or the article has it."""

    text: str
    follows: frozenset[str]  # the sentences that precede it there
    place: int  # of the article's sentence that it owes most to
    grounding: float  # the share of its words that two sentences of the article account for
    seams: int  # its pairs of neighbouring words that the article lacks
    risks: int  # signs that rewording has changed its sense


@dataclass(frozen=True)
class Candidate:
    """A printable form of a sentence."""

    text: str
    source: Sentence
    leans_back: bool
    surprise: float = 0

    @cached_property
    def words(self) -> int:
        return len(self.text.split())

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(lemmas_of(self.text))

    @cached_property
    def content(self) -> set[str]:
        return content_lemmas(self.text)


def traced(text: str, follows: set[str], story: Story) -> Sentence:
    """Find where in the article a sentence comes from, and how faithfully."""
    place, grounding = story.source_of(content_lemmas(text))
    lemmas = lemmas_of(text)
    seams = sum(pair not in story.bigrams for pair in pairwise(lemmas))
    return Sentence(text, frozenset(follows), place, grounding, seams, _risks(text, place, story))


def _risks(text: str, place: int, story: Story) -> int:
    """Count the ways of rewording that most often go wrong: another subject, a dropped "the", and
    a definition that the article does not give."""
    source, opening = story.prose[place], text.split()[:3]
    new_subject = not content_lemmas(" ".join(opening)) <= story.sentence_lemmas[place]
    had_article = re.search(rf"(?i)\b(?:an?|the) {re.escape(''.join(opening[:1]))}", source)
    telegraphic = bool(had_article) and not source.lower().startswith(text[:12].lower())
    definitions = (" ".join(lemmas_of(found)) for found in _DEFINITION.findall(text))
    defines = any(found not in " ".join(lemmas_of(source)) for found in definitions)
    return new_subject + telegraphic + defines


def is_sound(text: str, story: Story) -> bool:
    """Tell whether a sentence is printable, and takes its names and numbers from the article."""
    if not is_printable(text, story) or story.evidence.unsupported(text):
        return False
    first = "".join(lemmas_of(text)[:1])
    if not story.tuned and first not in STOP_WORDS and not story.evidence.has(text.split()[0]):
        return False  # With its capital, even a dictionary word may be a name.
    joins = (tuple(lemmas_of(" ".join(pair))) for pair in _RUN_ON.findall(text))
    return all(join in story.bigrams for join in joins) and not _ends_inside_phrase(text, story)


def _ends_inside_phrase(text: str, story: Story) -> bool:
    """Catch "from the United States." or "on the north.", where the name or phrase goes on."""
    ending = text.rstrip(".").split()[-3:]
    next_words = re.findall(re.escape(" ".join(ending)) + r"(?: (\w+))?", story.article.text)
    is_name = ending[-1][0].isupper()
    return bool(next_words) and all(
        (is_name and word[:1].isupper())
        or (parts_of_speech(word) == {"noun"} and word not in STOP_WORDS)
        for word in next_words
    )


def candidates(
    drafts: Sequence[Draft], story: Story, salience: Salience, most_words: int, read: Reader | None
) -> list[Candidate]:
    """Return every printable form of the opening sentences, and of the most salient others."""
    more = most_words // 15  # A long summary needs more to choose from.
    follows: dict[str, set[str]] = {}
    prose = [capitalized(sentence) for sentence in story.prose[: _SEARCHED + more]]
    for sentences in [prose, *(draft.sentences() for draft in drafts)]:
        for before, text in pairwise(["", *sentences]):
            follows.setdefault(text, set()).add(before)

    def promise(text: str) -> float:
        counts = Counter(lemmas_of(text))
        return salience.gain(counts, {}) / (counts.total() + 5) + 0.04 * announces(text)

    opening = prose[: _OPENING + more]
    others = [t for t in follows if t not in opening and not story.evidence.unsupported(t)]
    others.sort(key=promise, reverse=True)
    texts = list(dict.fromkeys(opening + others[: _MOST_SALIENT + more]))
    plain = [without_preamble(text) if story.english else text for text in texts]
    readings = read(plain) if read else [_UNREAD] * len(texts)
    found = []
    for text, reading in zip(texts, readings, strict=True):
        source = traced(text, follows[text], story)
        for form in _forms(text, reading, story):
            if len(form.split()) <= most_words and is_sound(form, story):
                leans = story.english and leans_back(form)
                found.append(Candidate(form, source, leans, reading.surprise))
    return found


def _forms(text: str, reading: Reading, story: Story) -> Iterator[str]:
    yield text
    if story.english:
        plain = without_preamble(text)
        if plain != text:
            yield plain
        yield from shortenings(plain, reading.stops)
