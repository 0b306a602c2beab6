"""The lines of a graph's text files, as numbered lists of cells."""

import csv
import gzip
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from standfirst.data.errors import StandfirstError, utf8_required
from standfirst.data.files import open_file
from standfirst.data.progress import progress

_SAMPLE_LINES = 50


def malformed(path: Path, number: int, expected: str, cells: list[str]) -> StandfirstError:
    found = " | ".join(cells)[:80]
    return StandfirstError(f"{path}, line {number}: expected {expected}, found: {found}")


def cell_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The lines that are not empty, split at tabs, or else semicolons, commas or spaces."""
    try:
        with (
            utf8_required(path),
            open_file(path) as file,
            progress(path.name, None, "lines") as bar,
        ):
            sample = list(islice(file, _SAMPLE_LINES))
            separator = _separator(sample)
            for number, line in enumerate(chain(sample, file), start=1):
                if not number & 0xFFFF:
                    bar.update(0x10000)
                cells = _split(line, separator)
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield number, cells
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise StandfirstError(f"{path} is damaged: {error}") from None


def _separator(sample: list[str]) -> str | None:
    lines = sum(1 for line in sample if line.strip())
    return next((s for s in "\t;," if 2 * sum(s in line for line in sample) > lines), None)


def _split(line: str, separator: str | None) -> list[str]:
    if separator and '"' in line:
        try:
            rows = csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True)
            return [cell.strip() for cell in next(rows)]
        except csv.Error:
            pass  # The quote marks are part of a name.
    return [cell.strip() for cell in line.split(separator)]
