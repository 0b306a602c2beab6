"""One summary or one caption, as HTML. `remarks` are lines from an evaluation."""

import base64
import io
import re
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import PurePath

from standfirst.data.detections import Detection
from standfirst.data.images import StoredImage
from standfirst.report.page import grid, note
from standfirst.results import Caption, Summary

_LARGE, _SMALL = 420, 128  # pixels
_MOST_BOXES, _MOST_LABELS, _LONGEST_TEXT = 60, 8, 30_000
_REASONS = {
    "scorer": "EGMS's score",
    "title": "its likeness to the title",
    "lead": "its likeness to the lead",
    "position": "its place in the article",
    "seen": "a face or a sign in it",
    "look": "its likeness to the editors' past picks",
    "only_image": "being the only image",
}


def summary_card(summary: Summary, in_full: bool, remarks: Sequence[str] = ()) -> str:
    picked = "".join(
        _figure(image.source, image.found, summary.caption or "", in_full)
        for image in summary.images[:1]
    )
    flags = "|".join(map(re.escape, sorted(summary.unsupported, key=len, reverse=True)))
    spans = re.finditer(rf"(?<![^\W_])(?:{flags})(?![^\W_])", summary.summary) if flags else []
    marks = ((*span.span(), 'class="unsupported"') for span in spans)
    parts = [
        f"<h3>{escape(summary.title or summary.id)}</h3><p>{_marked(summary.summary, marks)}</p>",
        f'<p class="flag">Not in the article: {escape(", ".join(summary.unsupported))}</p>'
        * bool(flags),
        *map(note, remarks),
        note((summary.decided_by and f"Picked for {_REASONS[summary.decided_by]}.") or ""),
        _details(summary) if in_full else "",
    ]
    return _card(picked, parts, in_full)


def caption_card(result: Caption, in_full: bool, remarks: Sequence[str] = ()) -> str:
    picture = _figure(result.source, result.found, "", in_full) if result.caption else ""
    heading = f"<h3>{escape(result.caption or 'It could not be decoded.')}</h3>"
    return _card(picture, [heading, note(result.image), *map(note, remarks)], in_full)


def _card(figure: str, parts: Iterable[str], in_full: bool) -> str:
    kind = "" if in_full else ' class="brief"'
    return f"<article{kind}>{figure}<div>{''.join(parts)}</div></article>\n"


def _details(summary: Summary) -> str:
    parts = []
    if len(images := summary.images) > 1:
        others = (
            f"<figure>{_picture(image.source, image.found, image.caption, _SMALL)}"
            f"<figcaption>{image.score - images[0].score:+.1f}</figcaption></figure>"
            for image in images[1:]
        )
        best = images[0].signals
        rows = (
            [
                PurePath(i.source.name).name,
                *(i.signals[n] - best[n] for n in best),
                i.score - images[0].score,
            ]
            for i in images[1:]
        )
        scores = grid(["against the pick", *best, "sum"], rows)
        parts += [f'<div class="others">{"".join(others)}</div>', _folded("Scores", scores)]
    if text := summary.text[:_LONGEST_TEXT]:
        marks = (
            (entity["start"], entity["end"], f'title="{escape(entity["label"])}"')
            for entity in summary.entities
            if entity["end"] <= len(text)
        )
        cut = "…" * (len(text) < len(summary.text))
        parts.append(_folded("The article", f"<p>{_marked(text, marks)}{cut}</p>"))
    return "".join(parts)


def _folded(label: str, body: str) -> str:
    return f"<details><summary>{label}</summary>{body}</details>"


def _figure(source: StoredImage, found: list[Detection], caption: str, in_full: bool) -> str:
    picture = _picture(source, found if in_full else [], caption, _LARGE if in_full else _SMALL)
    words = " ".join(f.text for f in found if f.text and f.source != "faces")[:300]
    read = note(f"Reads: {words}") if in_full and len(found) > _MOST_LABELS and words else ""
    return f"<figure>{picture}<figcaption>{escape(caption)}{read}</figcaption></figure>"


def _picture(source: StoredImage, found: list[Detection], alt: str, side: int) -> str:
    image, buffer = source.decode(side), io.BytesIO()
    image.thumbnail((side, side))
    image.save(buffer, "WEBP", quality=70 if side == _LARGE else 50, method=2)
    data = base64.b64encode(buffer.getvalue()).decode()
    few = len(found) <= _MOST_LABELS
    boxes = (_box(f, side == _LARGE and (few or f.source == "faces")) for f in found[:_MOST_BOXES])
    return (
        f'<span class="frame"><img src="data:image/webp;base64,{data}" alt="{escape(alt)}" '
        f'title="{escape(source.name)}" loading="lazy">{"".join(boxes)}</span>'
    )


def _box(detection: Detection, labelled: bool) -> str:
    left, top, right, bottom = detection.box
    text = escape(detection.wording)
    place = f"left:{left:.1%};top:{top:.1%};width:{right - left:.1%};height:{bottom - top:.1%}"
    label = f"<b>{text}</b>" * bool(labelled and text)
    return f'<span class="box {detection.source}" style="{place}" title="{text}">{label}</span>'


def _marked(text: str, marks: Iterable[tuple[int, int, str]]) -> str:
    """Each mark is a start, an end and its attributes, in order."""
    pieces, done = [], 0
    for start, end, attributes in marks:
        pieces.append(
            f"{escape(text[done:start])}<mark {attributes}>{escape(text[start:end])}</mark>"
        )
        done = end
    return "".join(pieces) + escape(text[done:])
