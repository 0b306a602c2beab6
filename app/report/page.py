"""The page around the results. Its templates escape everything that they are given as text."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any, TypeVar

from standfirst.data.outputs import require_report_path
from standfirst.data.store.atomic import atomic
from standfirst.display import cell

T = TypeVar("T")
Render = Callable[[T, bool], str]  # a result's HTML, in full or brief

_IN_FULL = 200  # Later results are brief, and folded away as many at a time.


@cache
def macros(template: str) -> Any:
    """Load the macros of a template in this folder."""
    import jinja2

    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["cell"] = cell
    return environment.get_template(template).module


def listed(results: Iterable[T], path: Path, title: str, render: Render[T]) -> Iterator[T]:
    """Pass the results on, and write a page of them meanwhile."""
    with _page(path, title) as page:
        yield from _listing(results, page, render)


def write_evaluation(
    path: Path,
    scores: tuple[Sequence[str], Iterable[Sequence[object]]],  # a header, and rows
    notes: Iterable[str],
    worst: Sequence[T],
    results: Iterable[T],
    render: Render[T],
) -> None:
    """Write a page with the scores, the worst cases, and then every result."""
    parts = macros("page.html")
    with _page(path, "Evaluation") as page:
        page.write(parts.grid(*scores))
        page.writelines(map(parts.note, notes))
        if worst:
            page.write(parts.heading("The worst cases"))
            page.writelines(render(result, True) for result in worst)
        page.write(parts.heading("All results"))
        deque(_listing(results, page, render), maxlen=0)


@contextmanager
def _page(path: Path, title: str) -> Iterator[IO[str]]:
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8", errors="replace") as page:
        page.write(macros("page.html").head(title))
        yield page
        require_report_path(path)


def _listing(results: Iterable[T], page: IO[str], render: Render[T]) -> Iterator[T]:
    folded, first = list[str](), _IN_FULL + 1
    for number, result in enumerate(results, start=1):
        if number <= _IN_FULL:
            page.write(render(result, True))
        else:
            folded.append(render(result, False))
        if len(folded) == _IN_FULL:
            page.write(macros("page.html").folded(first, folded))
            folded, first = [], number + 1
        yield result
    if folded:
        page.write(macros("page.html").folded(first, folded))
