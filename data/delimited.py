"""CSV and TSV as spreadsheets save and open them."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from standfirst.data.errors import BadInput, utf8_required
from standfirst.data.files import open_file
from standfirst.data.store.atomic import atomic

_HEADER_WITHIN = 30  # lines
_SEPARATORS = ",;\t|"
_LONGEST_CELL = 100_000_000  # So that one overlong article costs only its own row.


def read_delimited(
    path: Path, known: Callable[[list[str]], int]
) -> Iterator[tuple[int, list[str]]]:
    """The header and then each row that is not empty, with its line number.

    The header is the first line, and the separator the one, that give the most `known` names.
    """
    csv.field_size_limit(_LONGEST_CELL)
    with utf8_required("it"), open_file(path, newline="") as file:
        lines = [file.readline(1 << 16) for _ in range(_HEADER_WITHIN)]

        def fit(choice: tuple[int, str]) -> tuple[int, int, int]:
            cells = next(csv.reader([lines[choice[0]]], delimiter=choice[1]), [])
            return known(cells), -choice[0], len(cells)

        skipped, separator = max(((n, s) for n in range(len(lines)) for s in _SEPARATORS), key=fit)
        file.seek(0)
        rest, header = islice(file, skipped, None), None
        rows = csv.reader(
            rest, delimiter=separator, skipinitialspace=separator != "\t", strict=True
        )
        try:
            for row in rows:
                if row != header and any(cell.strip() for cell in row):
                    header = header or row
                    yield skipped + rows.line_num, row
        except csv.Error as error:
            raise BadInput(
                f"line {skipped + rows.line_num}: {error}; a cell that starts with a quote mark "
                "must be enclosed in quotes, with its own quote marks doubled"
            ) from None


def write_csv(path: Path, rows: Iterable[Sequence[str]]) -> None:
    """A cell that a spreadsheet would run as a formula is marked as text."""
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
            ["'" + cell if cell.lstrip().startswith(tuple("=+-@")) else cell for cell in row]
            for row in rows
        )
