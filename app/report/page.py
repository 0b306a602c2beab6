"""The page around the results. Everything that it is given as text is escaped."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from html import escape
from pathlib import Path
from typing import TypeVar

from standfirst.data.store.atomic import atomic
from standfirst.display import cell
from standfirst.pipeline.stage import batched

T = TypeVar("T")
_IN_FULL = (
    200  # Later results are brief and folded away, as many at a time, to keep the page light.
)
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{title}</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<style>{style}</style>
<h1>{title}</h1>
"""


def write_page(path: Path, title: str, *parts: Iterable[str]) -> None:
    style = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8", errors="replace") as page:
        page.write(_HEAD.format(title=escape(title), style=style))
        for part in parts:
            page.writelines(part)


def listing(results: Iterable[T], render: Callable[[T, bool], str]) -> Iterator[str]:
    """`render` is told whether to show a result in full."""
    rendered = (render(result, index < _IN_FULL) for index, result in enumerate(results))
    for number, some in enumerate(batched(rendered, _IN_FULL)):
        label = f"{number * _IN_FULL + 1:,} to {number * _IN_FULL + len(some):,}"
        body = "".join(some)
        yield f"<details><summary>{label}</summary>{body}</details>\n" if number else body


def write_listing(
    path: Path | None, title: str, results: Iterable[T], render: Callable[[T, bool], str]
) -> None:
    """Goes through all the results, whether or not a page of them is wanted."""
    if path:
        write_page(path, title, listing(results, render))
    else:
        deque(results, maxlen=0)


def heading(text: str) -> str:
    return f"<h2>{escape(text)}</h2>\n"


def note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>' if text else ""


def grid(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["".join(f"<th>{escape(name)}</th>" for name in header)]
    lines += ["".join(f"<td>{escape(cell(value))}</td>" for value in row) for row in rows]
    return f'<div class="scroll"><table><tr>{"</tr><tr>".join(lines)}</tr></table></div>\n'
