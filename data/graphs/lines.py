"""The lines of a graph's text files, as numbered lists of cells."""

import csv
import gzip
import os
import re
import unicodedata
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

from standfirst.data.delimited import HEADER_WITHIN, sniff
from standfirst.data.errors import BadInput, StandfirstError
from standfirst.data.files import open_text
from standfirst.data.progress import progress

NumberedRows = Iterator[tuple[int, list[str]]]
_LINES_IN_A_CELL = 30


def malformed(path: Path, number: int, expected: str, cells: list[str]) -> StandfirstError:
    found = " | ".join(cells)[:80]
    return StandfirstError(f"{path}, line {number}: expected {expected}, found: {found}")


def below_header(
    path: Path, is_header: Callable[[list[str]], bool]
) -> tuple[list[str], NumberedRows]:
    """Return the header, which may stand under a title or be absent, and the rows after it.

    Its names are bare lower-case letters and digits: `?itemLabel` is `itemlabel`.
    """
    rows = _rows(path, lambda cells: is_header(_names(cells)))
    return _names(next(rows)[1]), rows


def _names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\W_]+", "", cell.lower()) for cell in cells]


def cell_rows(path: Path) -> NumberedRows:
    """Return the rows of a file that has no header."""
    return below_header(path, lambda _: False)[1]


def _rows(path: Path, is_header: Callable[[list[str]], bool]) -> NumberedRows:
    """Yield the header, empty if there is none, and then the rows that are not empty."""
    try:
        with open_text(path) as file, progress(path.name, path.stat().st_size >> 20, "MB") as bar:
            sample = list(islice(file, HEADER_WITHIN))
            header, separator = sniff(sample, is_header)
            if not separator and header is None:
                spaced = (index for index, line in enumerate(sample[:1]) if is_header(line.split()))
                header = next(spaced, None)
            if header is None:
                yield 0, []
            lines = islice(enumerate(chain(sample, file), start=1), header, None)
            for number, cells in _split_lines(lines, separator):
                if not number & 0xFFFF:
                    bar.update((os.lseek(file.fileno(), 0, os.SEEK_CUR) >> 20) - bar.n)
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield number, cells
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise StandfirstError(f"{path} is damaged: {error}") from None
    except BadInput as error:
        raise StandfirstError(f"{path}: {error}") from None


def _split_lines(lines: Iterator[tuple[int, str]], separator: str | None) -> NumberedRows:
    """Split at the separator, or at spaces. A quoted cell may hold it, and line breaks too."""
    ahead = deque[tuple[int, str]]()
    while numbered := ahead.popleft() if ahead else next(lines, None):
        number, line = numbered[0], unicodedata.normalize("NFC", numbered[1])
        cells = None
        if separator and '"' in line:
            ahead.extend(islice(lines, _LINES_IN_A_CELL - len(ahead)))
            cells = _quoted_row(line, ahead, separator)
        yield number, [cell.strip() for cell in cells or line.split(separator)]


def _quoted_row(line: str, ahead: deque[tuple[int, str]], separator: str) -> list[str] | None:
    """Return the row that starts on this line, and take its other lines from `ahead`.

    Return None where the quote marks are part of a name, as in files that were never quoted.
    """
    lines = chain([line], (following for _, following in ahead))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t", strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        return None
    if any("\n" in cell and "\t" in cell for cell in cells):
        return None
    for _ in range(reader.line_num - 1):
        ahead.popleft()
    return [cell.replace("\n", " ") for cell in cells]
