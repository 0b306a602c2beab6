"""Whether a sentence can be printed under the headline, where the reader has seen nothing else."""

import re
from itertools import takewhile

from standfirst.data.stop_words import STOP_WORDS
from standfirst.model.editing.grammar import has_stop, has_verb, is_balanced
from standfirst.model.editing.prose import BOILERPLATE
from standfirst.model.editing.story import Story
from standfirst.model.lexicon import content_lemmas, is_common, parts_of_speech, words_of

_SHORTEST = 3  # words
_NOT_PROSE = re.compile(
    r"https?://|www\.|\w@\w|[{}<>|\\`*~^=_\[\]�]|\.\.\.|…|\s[.,]\s|^[^\w\"'“‘$£€¿¡]"
)
_POINTS_AT_PAGE = re.compile(
    r"(?i)\b(?:above|below)(?:[.,:)]| (?:is|are|shows?|for|to)\b)|\bthe (?:following|above)\b"
    r"|\bas follows\b|\bhere[.!)]|^here(?:['’]s| is| are)\b|\bpictured\b|\((?:left|right)\)"
    r"|\bthis (?:image|photo|picture|chart|graph|screenshot|link|table)\b"
    r"|\b(?:previous|last|next|yesterday['’]s) (?:post|section|article)\b"
    r"|^(?:[\w.'’-]+ ){0,1}[\w.'’-]+(?::\s|—)"  # a label, or a speaker's name
)
_LABEL = re.compile(r"[^\s:]+(?: [^\s:]+){0,5}: ")
_DATED = r"(?:week|weekend|month|year|morning|spring|summer|fall|autumn|winter|season|past)"
_THE_POST = r"(?:(?:blog )?post|article|tutorial|guide|video|essay|series)"
_OPENS_ON_REFERENCE = re.compile(
    rf"(?i)\W*(?:he|she|it|they|him|his|her|its|their|them|this(?! (?:{_DATED}|{_THE_POST})\b)"
    r"|that|these|those|such|both|neither|each of|one of (?:them|these|those)|another|others?|then"
    r"|instead|otherwise|still|nor|or|and|but|so|yet|also|yes|no,|because|which|similarly|likewise"
    r"|later|earlier(?! this)|afterwards?|next|first,|second|third|lastly|again|thus|hence|however"
    r"|for (?:example|instance)|on the other hand|in (?:contrast|turn|the end|the meantime)"
    r"|since then|at (?:first|the time|the same time)|specifically|eventually|suddenly"
    r"|unfortunately|the (?:rest|latter|former|other|same|second|third|result|answer|reason))\b"
)
_PRONOUNS = frozenset("he she they him them his her their".split())
_POINTER = re.compile(rf"(?i)\b(?:this|these|those|such(?! as))\b(?! (?:{_DATED}|{_THE_POST}|who))")
_CARRIES_ON = re.compile(
    r"\b(?:do|does|did|doing|done) (?:this|that|so)\b|^\w+ then\b"
    r"|^(?:\w+, )?(?i:with|in|at|by|for|on|during|through) [^,]*, (?:he|she|they)\b"
)
_ADDITIVE = re.compile(r"(?i)\b(?:also|too[.,]|as well[.,]|instead[.,]|again|though[.,]|however)")
_ADDRESSES_READER = re.compile(r"(?:You know|Let['’]s|Note|Remember|See|Please|If you|You can)\b")
_DEFINITE = re.compile(r"\b[Tt]he (?=((?:[a-z-]+\b ?){1,3}))")
_DEFINES = frozenset("of for to at in that who which behind between we I you".split())
_HONORIFIC = r"(?:Mrs?|Ms|Dr|Miss|But|And|The|When|In|On)\b"
_LONE_NAME = re.compile(r"\b[A-Z][a-z]+\b(?! [A-Z])")
_ANNOUNCEMENTS = [
    re.compile(
        r"(?i)\b(?:today|recently|this (?:week|month)|excited|proud|new"
        r"|(?:announc|launch|releas|introduc)\w+)\b"
    ),
    re.compile(rf"(?i)\b(?:this {_THE_POST}|(?:we|I)['’]ll|share|how|learn\w*)\b"),
]


def is_printable(sentence: str, story: Story) -> bool:
    """Tell whether a sentence is whole, is prose, and is not the headline over again."""
    if not has_stop(sentence) or not is_balanced(sentence) or _NOT_PROSE.search(sentence):
        return False
    if BOILERPLATE.search(sentence) or repeats_title(sentence, story):
        return False
    if not story.english:
        return True
    is_clause = len(sentence.split()) >= _SHORTEST and has_verb(sentence)
    return is_clause and not _POINTS_AT_PAGE.search(sentence)


def repeats_title(sentence: str, story: Story) -> bool:
    """Tell whether a sentence holds most of the title, and adds less than it repeats."""
    lemmas, title = content_lemmas(sentence), story.title_lemmas
    shared, added = len(lemmas & title), len(lemmas - title)
    return bool(title) and shared >= 0.6 * len(title) and added < max(2, min(shared, 5))


def leans_back(sentence: str) -> bool:
    """Tell whether an English sentence needs the one before it, as "He agreed." does."""
    if _OPENS_ON_REFERENCE.match(sentence) or _CARRIES_ON.search(sentence[:80]):
        return True
    if (pointer := _POINTER.search(sentence)) and _nouns(sentence[: pointer.start()]) < 3:
        return True
    words = [word.partition("'")[0] for word in words_of(sentence)]
    for place, word in enumerate(words):
        if word in _PRONOUNS or word == "it":
            return not _nouns(" ".join(words[:place]))
    return False


def _nouns(text: str) -> int:
    """Count the words that a pronoun could stand for."""
    lemmas = content_lemmas(text)
    return sum("noun" in parts_of_speech(word) or not is_common(word) for word in lemmas)


def loose_ends(sentence: str) -> int:
    """Count the lesser signs that an English sentence was not written to be read alone: "also",
    "these", a label, a quotation, a question."""
    signs = [
        _ADDITIVE.search(sentence),
        _POINTER.search(sentence),
        _LABEL.match(sentence),
        _ADDRESSES_READER.match(sentence),
        sentence[0] in "\"'“‘",
        sentence.endswith("?"),
    ]
    return sum(map(bool, signs))


def presupposed(sentence: str, place: int, story: Story) -> list[set[str]]:
    """List what a sentence takes as known: "the crash" that the article told of before `place`,
    or half of a name. Each is a set of lemmas, any of which would introduce it."""
    needs = []
    for found in _DEFINITE.finditer(sentence):
        phrase = list(takewhile(lambda word: word not in STOP_WORDS, found[1].split()))
        after = sentence[found.start(1) :].split()[len(phrase) :]
        if not phrase or (after and after[0] in _DEFINES and len(phrase) < 3):
            continue
        lemmas = content_lemmas(" ".join(phrase[:2]))
        told = any(story.first_places.get(word, place) < place for word in lemmas)
        if told or found.start() == 0:
            needs.append(lemmas)
    for name in story.name_parts.intersection(_LONE_NAME.findall(sentence)):
        if not re.search(rf"(?!{_HONORIFIC})\b[A-Z][\w.]+ {name}|{name} [A-Z]", sentence):
            needs += 2 * [content_lemmas(name)]  # A reader misses a person more than a thing.
    return [lemmas for lemmas in needs if lemmas]


def announces(sentence: str) -> int:
    """Count the signs that an English sentence says what is new, or what the post will do."""
    return sum(bool(sign.search(sentence)) for sign in _ANNOUNCEMENTS)
