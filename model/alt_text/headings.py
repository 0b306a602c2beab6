"""Choosing what to quote of a graphic: its heading, or else a few of its labels."""

import math
from collections.abc import Sequence
from dataclasses import replace

from standfirst.model.alt_text.signs import Line, distinct, is_telling, word_key

_CERTAIN = 0.97  # OCR's confidence in a line that is quoted though the model read it otherwise
_CERTAIN_WORD = 0.995  # A lone word has no others to vouch for it.
_TOP = 0.3  # the share of the height in which a line can be a heading
_LONGEST_HEADING = 12  # words; more are a paragraph
_MOST_LABELS = 4
_MOST_LINES = 200  # Joining lines is quadratic, and a heading is among the first.


def quotable(reading: str, lines: Sequence[Line]) -> tuple[list[str], bool]:
    """Return texts to quote, the best first, and whether that one is a heading.

    The best is large, high, and in `reading`, which is the heading as the model read it.
    """
    keys = set(map(word_key, reading.split()))

    def merit(line: Line) -> float:
        shared = sum(word_key(word) in keys for word in line.words) / len(line.words)
        length = math.pow(min(len(line.words), 3), 0.3)  # A lone word is more often a label.
        return line.height * (1 - 0.7 * line.top) * length * (1 + shared)

    blocks = sorted(_blocks(lines[:_MOST_LINES]), key=merit, reverse=True)
    confirmed = (_confirmed(block, keys) for block in blocks)
    ranked = [line for line in confirmed if is_telling(line.words)]
    if not ranked:
        return [], False
    best = ranked[0]
    is_read = any(word_key(word) in keys for word in best.words)
    is_alone = not any(_side_by_side(best, other) for other in ranked[1:])  # unlike a menu's item
    is_title = len(best.words) > 1 or (is_read and is_alone)
    if is_title and best.top < _TOP and len(best.words) <= _LONGEST_HEADING:
        return [best.text], True
    return distinct([line.text for line in ranked])[:_MOST_LABELS], False


def _blocks(lines: Sequence[Line]) -> list[Line]:
    """Join the lines of a sentence that was wrapped. A block has its first line's place."""
    blocks: list[list[Line]] = []
    for line in lines:
        block = next((block for block in blocks if _wraps_to(block[-1], line)), None)
        if block:
            block.append(line)
        else:
            blocks.append([line])
    return [
        replace(
            block[0],
            words=[word for line in block for word in line.words],
            confidence=min(line.confidence for line in block),
        )
        for block in blocks
    ]


def _wraps_to(above: Line, below: Line) -> bool:
    is_prose = not above.text.islower() or len(above.words) > 3  # unlike a list of controls
    goes_on = (is_prose and below.text[:1].islower()) or (above.text + below.text).isupper()
    is_next = 0.6 * above.height < below.top - above.top < 1.8 * above.height
    same_size = 0.7 < below.height / max(above.height, 1e-6) < 1.4
    return (
        goes_on and is_next and same_size and below.left < above.right and above.left < below.right
    )


def _side_by_side(first: Line, second: Line) -> bool:
    return abs(first.top - second.top) < first.height / 2


def _confirmed(line: Line, keys: set[str]) -> Line:
    """Cut a doubtful line to the stretch that the model read too."""
    if line.confidence >= (_CERTAIN if len(line.words) > 1 else _CERTAIN_WORD):
        return line
    shared = [index for index, word in enumerate(line.words) if word_key(word) in keys]
    return replace(line, words=line.words[shared[0] : shared[-1] + 1] if shared else [])
