"""The lines of a graph's text files, as numbered lists of cells."""

import csv
import gzip
import os
import zlib
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

from standfirst.data.errors import StandfirstError, utf8_required
from standfirst.data.files import open_file
from standfirst.data.progress import progress

T = TypeVar("T")
NumberedRows = Iterator[tuple[int, list[str]]]
_SAMPLE_LINES = 50


def malformed(path: Path, number: int, expected: str, cells: list[str]) -> StandfirstError:
    found = " | ".join(cells)[:80]
    return StandfirstError(f"{path}, line {number}: expected {expected}, found: {found}")


def cell_rows(path: Path) -> NumberedRows:
    """The lines that are not empty, split at tabs, or else semicolons, commas or spaces."""
    try:
        with (
            utf8_required(path),
            open_file(path) as file,
            progress(path.name, path.stat().st_size >> 20, "MB") as bar,
        ):
            sample = list(islice(file, _SAMPLE_LINES))
            separator = _separator(sample)
            for number, line in enumerate(chain(sample, file), start=1):
                if not number & 0xFFFF:
                    bar.update((os.lseek(file.fileno(), 0, os.SEEK_CUR) >> 20) - bar.n)
                cells = _split(line, separator)
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield number, cells
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise StandfirstError(f"{path} is damaged: {error}") from None


def below_header(
    path: Path, find: Callable[[list[str]], T | None]
) -> tuple[T | None, NumberedRows]:
    """What `find` makes of the header, which may stand under a title, and the rows after it."""
    rows = cell_rows(path)
    top = list(islice(rows, _SAMPLE_LINES))
    for index, (_, cells) in enumerate(top):
        if header := find([cell.lower() for cell in cells]):
            return header, chain(top[index + 1 :], rows)
    return None, chain(top, rows)


def _separator(sample: list[str]) -> str | None:
    lines = sum(1 for line in sample if line.strip())
    return next((s for s in "\t;," if 2 * sum(s in line for line in sample) >= lines), None)


def _split(line: str, separator: str | None) -> list[str]:
    if separator and '"' in line:
        try:
            rows = csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True)
            return [cell.strip() for cell in next(rows)]
        except csv.Error:
            pass  # The quote marks are part of a name.
    return [cell.strip() for cell in line.split(separator)]
