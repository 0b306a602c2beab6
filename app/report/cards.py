"""What cards.html shows of one summary or one caption. `remarks` are lines from an evaluation."""

import base64
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from standfirst.data.detections import Detection
from standfirst.data.images import StoredImage
from standfirst.report.page import macros
from standfirst.results import Caption, ScoredImage, Summary

_LARGE, _SMALL = 420, 128  # pixels
_MOST_BOXES, _MOST_LABELS, _LONGEST_TEXT = 60, 8, 30_000
_REASONS = {
    "scorer": "EGMS's score",
    "title": "its likeness to the title",
    "lead": "its likeness to the lead",
    "clear_match": "fitting the story far better than the others",
    "first": "being the first image",
    "upright": "its wide shape",
    "caption": "its caption",
    "position": "its place in the article",
    "seen": "a face or a sign in it",
    "look": "its likeness to editors' picks",
    "only_image": "being the only image",
}

_Pieces = list[tuple[str, dict[str, str]]]  # a text in pieces, each with the attributes of its mark


@dataclass(frozen=True)
class _Picture:
    name: str
    data: str  # WebP, in Base64
    boxes: list[dict[str, Any]]
    reads: str  # its words, if they are too many to label


def summary_card(summary: Summary, in_full: bool, remarks: Sequence[str] = ()) -> str:
    remarks = [*summary.notes, *remarks]
    if summary.decided_by:
        remarks.append(f"Picked for {_REASONS[summary.decided_by]}.")
    picked = summary.images[0] if summary.images else None
    rest = summary.images[1:] if in_full else []
    card: str = macros("cards.html").summary_card(
        summary,
        _flagged(summary),
        _main_picture(picked.source, picked.found, in_full) if picked else None,
        in_full,
        remarks,
        [
            (_picture(other.source, other.found, _SMALL), other.caption, other.score - picked.score)
            for other in rest
            if picked
        ],
        _scores(picked, rest) if picked else None,
        _with_entities(summary) if in_full else [],
    )
    return card


def caption_card(result: Caption, in_full: bool, remarks: Sequence[str] = ()) -> str:
    picture = _main_picture(result.source, result.found, in_full) if result.caption else None
    if result.existing:
        remarks = [f"The editor's: {result.existing}", *remarks]
    card: str = macros("cards.html").caption_card(result, picture, in_full, list(remarks))
    return card


def _scores(picked: ScoredImage, others: list[ScoredImage]) -> tuple[list[str], list[list[Any]]]:
    """Tabulate how far each signal sets each other image above or below the picked one."""
    rows = []
    for other in others:
        gaps = [other.signals[name] - value for name, value in picked.signals.items()]
        rows.append([PurePath(other.source.name).name, *gaps, other.score - picked.score])
    return ["against the pick", *picked.signals, "sum"], rows


def _flagged(summary: Summary) -> _Pieces:
    """Mark the summary's names and numbers that its article lacks."""
    flags = "|".join(map(re.escape, sorted(summary.unsupported, key=len, reverse=True)))
    spans = re.finditer(rf"(?<![^\W_])(?:{flags})(?![^\W_])", summary.summary) if flags else []
    return _marked(summary.summary, ((*span.span(), {"class": "unsupported"}) for span in spans))


def _with_entities(summary: Summary) -> _Pieces:
    text = summary.text[:_LONGEST_TEXT]
    shown = (entity for entity in summary.entities if entity["end"] <= len(text))
    marks = [(entity["start"], entity["end"], {"title": entity["label"]}) for entity in shown]
    if len(text) < len(summary.text):
        text += "…"
    return _marked(text, marks) if text else []


def _marked(text: str, marks: Iterable[tuple[int, int, dict[str, str]]]) -> _Pieces:
    """Cut a text at its marks, each of which is a start, an end and its attributes, in order."""
    pieces: _Pieces = []
    done = 0
    for start, end, attributes in marks:
        pieces += [(text[done:start], {}), (text[start:end], attributes)]
        done = end
    return [*pieces, (text[done:], {})]


def _main_picture(source: StoredImage, found: list[Detection], in_full: bool) -> _Picture:
    return _picture(source, found, _LARGE) if in_full else _picture(source, [], _SMALL)


def _picture(source: StoredImage, found: list[Detection], side: int) -> _Picture:
    large, few = side == _LARGE, len(found) <= _MOST_LABELS
    image, buffer = source.decode(side), io.BytesIO()
    image.thumbnail((side, side))
    image.save(buffer, "WEBP", quality=70 if large else 50, method=2)
    boxes = [_box(one, large and (few or one.source == "faces")) for one in found[:_MOST_BOXES]]
    words = " ".join(one.text for one in found if one.text and one.source != "faces")[:300]
    reads = f"Reads: {words}" if words and not few else ""
    return _Picture(source.name, base64.b64encode(buffer.getvalue()).decode(), boxes, reads)


def _box(detection: Detection, labelled: bool) -> dict[str, Any]:
    left, top, right, bottom = detection.box
    width, height = right - left, bottom - top
    return {
        "source": detection.source,
        "style": f"left:{left:.1%};top:{top:.1%};width:{width:.1%};height:{height:.1%}",
        "text": detection.wording,
        "labelled": labelled and bool(detection.wording),
    }
