"""CSV and TSV as spreadsheets save and open them."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from standfirst.data.errors import BadInput, PartlyRead
from standfirst.data.files import open_text
from standfirst.data.store.atomic import atomic

HEADER_WITHIN = 50  # lines
_SEPARATORS = "\t;,|"
_LONGEST_CELL = 100_000_000  # So that one overlong article costs only its own row.
# A cell that starts with our own mark is marked again, so that the marking can be undone.
_FORMULA = re.compile(r"['\s]*[=+\-@]")


def sniff(lines: list[str], known: Callable[[list[str]], int]) -> tuple[int | None, str | None]:
    """Return the index of the header among a file's first lines, and the separator.

    They are the ones that give the most `known` names. With no such name there is no header, and
    the separator is the one that most lines have, if any.
    """

    def fit(choice: tuple[int, str]) -> tuple[int, int, int]:
        index, separator = choice
        line = lines[index][: 1 << 16]
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        return known(cells), -index, len(cells)

    choices = [(index, separator) for index in range(len(lines)) for separator in _SEPARATORS]
    best = max(reversed(choices), key=fit, default=None)
    if best and fit(best)[0]:
        # A lone name is a column of text, whose cells would be quoted against commas.
        return best if fit(best)[2] > 1 else (best[0], ",")
    filled = [line for line in lines if line.strip()]
    for separator in _SEPARATORS:
        if 2 * sum(separator in line for line in filled) >= len(filled):
            return None, separator
    return None, None


def read_delimited(
    path: Path, known: Callable[[list[str]], int]
) -> Iterator[tuple[int, list[str]]]:
    """Yield the header and then each row that is not empty, with its line number."""
    csv.field_size_limit(_LONGEST_CELL)
    with open_text(path, newline="") as file:
        header_line, found = sniff([file.readline(1 << 16) for _ in range(HEADER_WITHIN)], known)
        skipped, separator = header_line or 0, found or ","
        file.seek(0)
        rows = csv.reader(
            islice(file, skipped, None),
            delimiter=separator,
            skipinitialspace=separator != "\t",
            strict=True,
        )
        header, last_line = None, skipped
        try:
            for row in rows:
                last_line = skipped + rows.line_num
                if row != header and any(cell.strip() for cell in row):
                    header = header or row
                    yield last_line, row
        except csv.Error as error:
            failure = BadInput if header_line is None else PartlyRead
            raise failure(
                f"line {last_line + 1}: {error}; a cell that starts with a quote mark "
                "must be enclosed in quotes, with its own quote marks doubled"
            ) from None


def write_csv(path: Path, rows: Iterable[Sequence[str]]) -> None:
    """Write a table. A cell that a spreadsheet would run as a formula is marked as text."""
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(map(_marked, row) for row in rows)


def unmarked(cell: str) -> str:
    """Return a cell as it was before `write_csv` marked it."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _marked(cell: str) -> str:
    return "'" + cell if _FORMULA.match(cell) else cell
