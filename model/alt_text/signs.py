"""Quoting an image's text. A word is quoted as `ocr` read it, and only if `ocr` read it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median

from standfirst.data.detections import Detection
from standfirst.data.stop_words import STOP_WORDS
from standfirst.model.alt_text.wording import LEAD_IN

_SURE = 0.9  # OCR's confidence in a line that may be quoted
_PROMINENT = 0.03  # the share of a photo's height, from which a sign is worth a mention
_OF_WORDS = re.compile(r" (?:written|printed|on it\b|in (?:\w+ ){1,3}letters)")
_QUOTATION = re.compile(
    rf'(?P<before>,? {LEAD_IN} )"(?P<words>[^"]*)"'
    r"(?P<place>(?: written| printed)?(?: (?:in|on|at|above|below) (?:(?! is | are )[^,\"])*?"
    r"(?=,|$| is | are | and | with ))?)"
)


@dataclass(frozen=True)
class Line:
    words: list[str]
    left: float  # as shares of the image's sides
    right: float
    top: float
    height: float
    confidence: float

    @property
    def text(self) -> str:
        return " ".join(self.words)


def lines_of(detections: Sequence[Detection]) -> list[Line]:
    """Gather the words that were read surely into lines. A line's words share its confidence."""
    sure = [word for word in detections if word.source == "ocr" and word.score >= _SURE]
    rows: list[list[Detection]] = []
    for word in sure:
        if rows and _continues(rows[-1][-1], word):
            rows[-1].append(word)
        else:
            rows.append([word])
    return [
        Line(
            [word.wording.replace('"', "") for word in row],
            min(word.box[0] for word in row),
            max(word.box[2] for word in row),
            min(word.box[1] for word in row),
            median(word.box[3] - word.box[1] for word in row),
            row[0].score,
        )
        for row in rows
    ]


def prominent(lines: Sequence[Line]) -> list[Line]:
    return [line for line in lines if line.height >= _PROMINENT and is_telling(line.words)]


def agreed(reading: str, lines: Sequence[Line], share: float = 0.5) -> str:
    """Return the longest run of a model's reading that `ocr` read too, if it is `share` of it."""
    spellings = {word_key(word): word for line in reversed(lines) for word in line.words}
    keys = list(filter(None, map(word_key, reading.split())))
    runs = [list(run) for known, run in groupby(keys, spellings.__contains__) if known]
    run = max(runs, key=len, default=[])
    if len(run) < share * len(keys):
        return ""
    while len(run) < len(keys) and run and run[-1] in STOP_WORDS:
        run.pop()
    if not any(is_within(run, line.words) for line in lines):
        run = _without_echo(run)
    for line in lines:  # One line's own spelling is better than a mix of several lines'.
        if set(run) <= set(map(word_key, line.words)):
            spellings = {word_key(word): word for word in line.words}
            break
    words = [spellings[key] for key in run]
    return " ".join(words).strip(".,:;'-") if is_telling(words) else ""


def checked(description: str, lines: Sequence[Line]) -> str:
    """Keep what is `agreed` of each quotation, and quote nothing twice.

    A quotation with nothing left goes, with its lead-in.
    """
    found = _QUOTATION.finditer(description)
    quoted = {quotation.start(): agreed(quotation["words"], lines) for quotation in found}
    unsaid = distinct(list(quoted.values()))

    def check(quotation: re.Match[str]) -> str:
        words = quoted[quotation.start()]
        if words and words in unsaid:
            unsaid.remove(words)
            return f'{quotation["before"]}"{words}"{quotation["place"]}'
        # In 'a sign that says "..." on a wall' the place is the sign's, and it stays.
        is_of_words = "with the" in quotation["before"] or _OF_WORDS.match(quotation["place"])
        return "" if is_of_words else quotation["place"]

    return _QUOTATION.sub(check, description)


def distinct(texts: Sequence[str]) -> list[str]:
    """Leave out each text that repeats an earlier one, or is a part of a longer one."""
    kept: list[str] = []
    for text in sorted(texts, key=lambda text: -len(text.split())):
        if not any(is_within(text.split(), other.split()) for other in kept):
            kept.append(text)
    return sorted(kept, key=texts.index)


def is_within(part: Sequence[str], whole: Sequence[str]) -> bool:
    """Tell whether words stand in a row among others, however they are spelled."""
    inner, outer = (" ".join(map(word_key, words)) for words in (part, whole))
    return f" {inner} " in f" {outer} "


def _without_echo(keys: list[str]) -> list[str]:
    """Cut words that a model has gone on repeating to their first time."""
    for length in range(1, len(keys) // 2 + 1):
        if keys[length:] == keys[:-length]:
            return keys[:length]
    return keys


def _continues(last: Detection, word: Detection) -> bool:
    level = word.box[1] < last.box[3] and last.box[1] < word.box[3]
    return level and word.score == last.score and word.box[0] - last.box[2] < 0.05


def is_telling(words: Sequence[str]) -> bool:
    """Tell whether there is a real word, and not only digits, scraps and the likes of "the"."""
    return any(
        re.search(r"[^\W\d]{3}", word) and word_key(word) not in STOP_WORDS for word in words
    )


def word_key(word: str) -> str:
    """Return what two readings of a word are compared by."""
    return "".join(filter(str.isalnum, word.casefold()))
