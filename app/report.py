"""One self-contained HTML page of summaries with their images."""

import base64
import io
from collections.abc import Iterable
from html import escape
from pathlib import Path

from standfirst.api import ScoredImage, Summary
from standfirst.data.durable import atomic

_IN_FULL = 200  # Later articles show a small picked image and no text, to keep the page light.
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Summaries</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 17px/1.5 Georgia, serif; overflow-wrap: anywhere }
body { max-width: 56rem; margin: 1rem auto; padding: 0 1rem }
article { display: flex; flex-wrap: wrap; gap: 0 1.5rem; padding: 1.5rem 0;
  border-bottom: 1px solid #8884; content-visibility: auto; contain-intrinsic-size: auto 16rem }
article > div { flex: 1 1 20rem }
article > figure { flex: 0 0 16rem }
h2 { margin: 0; font-size: 1.3rem; line-height: 1.25 }
figure { margin: 0 }
img { max-width: 100%; max-height: 14rem; display: block }
figcaption, details { font: 13px/1.4 system-ui, sans-serif; opacity: .8 }
details p { white-space: pre-wrap }
.others { display: flex; flex-wrap: wrap; gap: .5rem; margin-bottom: .5rem }
.others img { height: 4rem }
</style>
"""


def write_report(path: Path, summaries: Iterable[Summary]) -> None:
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8") as page:
        page.write(_HEAD)
        page.writelines(_article(summary, at < _IN_FULL) for at, summary in enumerate(summaries))


def _article(summary: Summary, in_full: bool) -> str:
    picked = "".join(
        _figure(image, 384 if in_full else 96, image.caption) for image in summary.images[:1]
    )
    more = ""
    if in_full:
        best = summary.images[0].score if summary.images else 0
        others = "".join(
            _figure(image, 128, f"{image.score - best:+.1f}") for image in summary.images[1:]
        )
        more = (
            f'<div class="others">{others}</div>'
            f"<details><summary>The article</summary><p>{_marked(summary)}</p></details>"
        )
    heading, text = escape(summary.title or summary.id), escape(summary.summary)
    return f"<article>{picked}<div><h2>{heading}</h2><p>{text}</p>{more}</div></article>\n"


def _figure(image: ScoredImage, side: int, caption: str) -> str:
    picture, buffer = image.source.decode(side), io.BytesIO()
    picture.thumbnail((side, side))
    picture.save(buffer, "JPEG", quality=75)
    source = base64.b64encode(buffer.getvalue()).decode()
    return (
        f'<figure><img src="data:image/jpeg;base64,{source}" alt="{escape(image.caption)}" '
        f'title="{escape(image.source.name)}"><figcaption>{escape(caption)}</figcaption></figure>'
    )


def _marked(summary: Summary) -> str:
    pieces, done = [], 0
    for entity in summary.entities:
        before, mention = (
            summary.text[done : entity["start"]],
            summary.text[entity["start"] : entity["end"]],
        )
        pieces.append(
            f'{escape(before)}<mark title="{escape(entity["label"])}">{escape(mention)}</mark>'
        )
        done = entity["end"]
    return "".join(pieces) + escape(summary.text[done:])
