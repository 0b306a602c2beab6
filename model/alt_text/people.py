"""Putting the names of recognised faces into a description that was written without them."""

import re
from collections.abc import Sequence

from standfirst.data.detections import Detection
from standfirst.data.stop_words import STOP_WORDS

_ONE = (
    "man|woman|person|gentleman|lady|guy|boy|girl|child|kid|teenager|adult|individual|player"
    "|businessman|businesswoman|soldier|officer|athlete|speaker|singer|musician|worker|student"
)
_SEVERAL = "men|women|people|gentlemen|ladies|children|businessmen|couple|crowd|group|others"
_MENTION = re.compile(rf"\b(?:(?:{_ONE})s?|{_SEVERAL}|someone|another)\b(?!-)", re.IGNORECASE)
_ADJECTIVES = rf"(?:(?!(?:{'|'.join(sorted(STOP_WORDS))}) )[a-z-]+,? ){{0,3}}?"
_ONE_PERSON = re.compile(rf"\b(?:An?|an?) {_ADJECTIVES}(?:{_ONE})\b(?!-)")
_COUNTS = {"Two": 2, "Three": 3, "Four": 4}
_COUNTED = re.compile(
    rf"^({'|'.join(_COUNTS)}) {_ADJECTIVES}(?:(?:{_ONE})s|men|women|people|ladies|children)\b"
)
_PAIR = re.compile(rf"^{_ONE_PERSON.pattern} and {_ONE_PERSON.pattern}(?= are )")
_BYSTANDERS = re.compile(
    rf"\b(?:another )?(?:(?:{_ONE})s?|{_SEVERAL})(?: of people)?(?: \w+ing)?"
    r" (?:in the background|behind (?:him|her))"
)
_QUOTED = re.compile(r'"[^"]*"')
_SMALLEST = 0.1  # of the image's height or width. A smaller face may not be the subject's.
_DOMINANT = 2  # times the area of any other face


def named(description: str, detections: Sequence[Detection]) -> tuple[str, list[str]]:
    """Put names in the place of the words for their people, where it is certain who is meant.

    Return the description, and the recognised people whom it still does not name.
    """
    faces = sorted((face for face in detections if face.source == "faces"), key=lambda f: f.box[0])
    names = [face.wording for face in faces if face.text]
    if not names:
        return description, []
    # Blanks of the same length hide a sign's words and the bystanders, and keep the offsets.
    unquoted = _QUOTED.sub(_blank, description)
    foreground = _BYSTANDERS.sub(_blank, unquoted)

    person, subject = _ONE_PERSON.search(foreground), _subject(faces)
    if person and subject and subject.text and len(_MENTION.findall(foreground)) == 1:
        others = [name for name in names if name != subject.wording]
        return _replaced(description, person, subject.wording), others

    everyone = _COUNTED.match(unquoted) or _PAIR.match(unquoted)
    if everyone and not _MENTION.search(unquoted, everyone.end()):
        count = _COUNTS.get(everyone[0].split()[0], 2)
        if count == len(names) == len(faces):
            return _replaced(description, everyone, listed(names)), []
    return description, names


def listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def _subject(faces: Sequence[Detection]) -> Detection | None:
    """Return the face that a description of one person must mean, if there is such a face."""
    largest, *others = sorted(faces, key=_area, reverse=True)
    left, top, right, bottom = largest.box
    if max(right - left, bottom - top) < _SMALLEST:
        return None
    return largest if all(_area(largest) >= _DOMINANT * _area(face) for face in others) else None


def _area(face: Detection) -> float:
    left, top, right, bottom = face.box
    return (right - left) * (bottom - top)


def _blank(found: re.Match[str]) -> str:
    return "_" * len(found[0])


def _replaced(text: str, words: re.Match[str], name: str) -> str:
    return text[: words.start()] + name + text[words.end() :]
