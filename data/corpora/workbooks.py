"""Excel's workbooks, as rows of text."""

import re
import zipfile
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

from standfirst.data.delimited import HEADER_WITHIN
from standfirst.data.errors import BadInput, one_line

MAX_UNPACKED_BYTES = 512 << 20
MAX_CELLS = 20_000_000  # in the rectangle that a sheet's values span, which is held whole
_FILLED_CELL = re.compile(
    rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,3})(\d{1,7})["'][^<>]*+(?<!/)>"""
)
NumberedRows = Iterator[tuple[int, list[str]]]


def read_sheets(
    path: Path, known: Callable[[list[str]], int]
) -> Iterator[tuple[str, NumberedRows]]:
    """Yield each sheet that is not empty: its header, the row with most `known` names, and on."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name)
                texts = (list(map(_as_text, row)) for row in sheet.iter_rows() if sheet.height)
                rows = (row for row in enumerate(texts, start=1) if any(map(str.strip, row[1])))
                if sheet.height and (top := list(islice(rows, HEADER_WITHIN))):
                    header = max(range(len(top)), key=lambda index: known(top[index][1]))
                    yield name, chain(top[header:], rows)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise BadInput(f"it is no workbook that can be read: {one_line(error)}") from None


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise BadInput(
                f"it unpacks past the limit of {MAX_UNPACKED_BYTES >> 20} MB: save it as CSV"
            )
        for name in archive.namelist():
            if "worksheets/" in name and _cells_spanned(archive.read(name)) > MAX_CELLS:
                raise BadInput(
                    f"a sheet spans more than the limit of {MAX_CELLS:,} cells: save it as CSV"
                )


def _cells_spanned(sheet: bytes) -> int:
    columns, rows = set(), 0
    for cell in _FILLED_CELL.finditer(sheet):
        columns.add(cell[1])
        rows = max(rows, int(cell[2]))
    width = 0
    for letter in max(columns, key=lambda letters: (len(letters), letters), default=b""):
        width = 26 * width + letter - ord("A") + 1
    return width * rows


def _as_text(cell: object) -> str:
    """Return a cell as Excel shows it: it keeps every number, an id too, as a float."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
