"""Results for a terminal, or as JSON."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def print_json(value: object) -> None:
    print(json.dumps(value, default=str))


def printable(text: str) -> str:
    """Replace the control characters in a user's text, which would be commands to a terminal."""
    return _CONTROLS.sub("\ufffd", text)


def print_text(text: str) -> None:
    print(printable(text))


def print_each(results: Iterable[T], shown: Callable[[T], object]) -> Iterator[T]:
    """Print each result as it passes, above any progress bar: as text, or else as JSON."""
    from standfirst.data.progress import above_progress_bars

    for result in results:
        value = shown(result)
        with above_progress_bars():
            if isinstance(value, str):
                print_text(value)
            else:
                print_json(value)
            sys.stdout.flush()
        yield result


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Align the columns, in a form that is a Markdown table too."""
    cells = [list(header), *([cell(value) for value in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)


def with_interval(value: float | None, bounds: Sequence[float] | None) -> str:
    return f"{value:.2f} ({bounds[0]:.1f} to {bounds[1]:.1f})" if bounds else cell(value)
