"""Quoting an image's text. A word is quoted as `ocr` read it, and only if `ocr` read it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import median

from standfirst.data.detections import Detection
from standfirst.data.stop_words import STOP_WORDS
from standfirst.model.alt_text.wording import LEAD_IN

_SURE = 0.9  # OCR's confidence in a line that may be quoted
_CERTAIN = 0.97  # and in one that may be a heading though the model read it otherwise
_PROMINENT = 0.03  # the share of a photo's height, from which a sign is worth a mention
_TOP = 0.3  # the share of the height in which a line can be a heading
_QUOTATION = re.compile(
    rf'(?P<before>,? {LEAD_IN} )"(?P<words>[^"]*)"'
    r"(?P<after>(?: written| printed)?(?: on it| in (?:\w+ ){1,3}letters)?)"
)


@dataclass(frozen=True)
class Line:
    words: list[str]
    top: float  # as shares of the image's height
    height: float
    confidence: float

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def is_at_top(self) -> bool:
        return self.top < _TOP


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
            min(word.box[1] for word in row),
            median(word.box[3] - word.box[1] for word in row),
            row[0].score,
        )
        for row in rows
    ]


def prominent(lines: Sequence[Line]) -> list[Line]:
    return [line for line in lines if line.height >= _PROMINENT and _is_telling(line.words)]


def agreed(reading: str, lines: Sequence[Line], share: float = 0.5) -> str:
    """Return the longest run of a model's reading that `ocr` read too, if it is `share` of it."""
    spellings = {_key(word): word for line in reversed(lines) for word in line.words}
    keys = list(filter(None, map(_key, reading.split())))
    runs = [list(run) for known, run in groupby(keys, spellings.__contains__) if known]
    run = max(runs, key=len, default=[])
    if len(run) < share * len(keys):
        return ""
    while len(run) < len(keys) and run and run[-1] in STOP_WORDS:
        run.pop()
    for line in lines:  # One line's own spelling is better than a mix of several lines'.
        if set(run) <= set(map(_key, line.words)):
            spellings = {_key(word): word for word in line.words}
            break
    words = [spellings[key] for key in run]
    return " ".join(words).strip(".,:;'-") if _is_telling(words) else ""


def checked(description: str, lines: Sequence[Line]) -> str:
    """Keep what is `agreed` of each quotation. One with nothing left goes, with its lead-in."""

    def check(quotation: re.Match[str]) -> str:
        words = agreed(quotation["words"], lines)
        return f'{quotation["before"]}"{words}"{quotation["after"]}' if words else ""

    return _QUOTATION.sub(check, description)


def heading(reading: str, lines: Sequence[Line]) -> Line | None:
    """Choose a graphic's heading: a line that is large, high, and in the model's reading of it."""
    keys = set(map(_key, reading.split()))

    def merit(line: Line) -> float:
        shared = sum(_key(word) in keys for word in line.words) / len(line.words)
        length = math.pow(min(len(line.words), 3), 0.3)  # A lone word is more often a label.
        return line.height * (1 - 0.7 * line.top) * length * (1 + shared)

    candidates = (_confirmed(line, keys) for line in lines)
    return max((line for line in candidates if _is_telling(line.words)), key=merit, default=None)


def _confirmed(line: Line, keys: set[str]) -> Line:
    """Cut a lone word or a doubtful line to the stretch that the model read too."""
    if line.confidence >= _CERTAIN and len(line.words) > 1:
        return line
    shared = [index for index, word in enumerate(line.words) if _key(word) in keys]
    return replace(line, words=line.words[shared[0] : shared[-1] + 1] if shared else [])


def _continues(last: Detection, word: Detection) -> bool:
    level = word.box[1] < last.box[3] and last.box[1] < word.box[3]
    return level and word.score == last.score and word.box[0] - last.box[2] < 0.05


def _is_telling(words: Sequence[str]) -> bool:
    """Tell whether there is a real word, and not only digits, scraps and the likes of "the"."""
    return any(re.search(r"[^\W\d]{3}", word) and _key(word) not in STOP_WORDS for word in words)


def _key(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold()))
