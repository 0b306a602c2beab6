"""Reading the tables of `summarize` and `caption` back, as a spreadsheet saves them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from standfirst.data.corpora.entry import kind_of, plain_name
from standfirst.data.corpora.tables import parsed_lines
from standfirst.data.corpora.workbooks import read_sheets
from standfirst.data.delimited import read_delimited, unmarked
from standfirst.data.errors import BadInput, StandfirstError, one_line

_Rows = Iterator[tuple[int, dict[str, Any]]]
_COLUMNS = {"id", "source", "summary", "image", "caption", "sourcehash"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufdd0\ufdd1\ufffe\uffff]")


@dataclass
class Proposal:
    """All that the tables hold for one post."""

    id: str
    source: str
    hashes: set[str] = field(default_factory=set)
    summary: str = ""
    lead: str = ""  # an image, by the name that `ingest` gave it
    lead_caption: str = ""
    alt_texts: dict[str, str] = field(default_factory=dict)  # by image
    conflict: str = ""  # where two rows say different things


def read_results(paths: Iterable[Path]) -> list[Proposal]:
    proposals: dict[tuple[str, str], Proposal] = {}
    for path in paths:
        try:
            for number, record in table_records(path):
                row = _row(record, number)
                post = row["id"], row["source"]
                proposal = proposals.setdefault(post, Proposal(*post))
                if not _add(proposal, row, is_summary="summary" in record):
                    proposal.conflict = f"{path}, line {number}"
        except (BadInput, pa.ArrowException) as error:
            raise StandfirstError(f"{path}: {one_line(error)}") from None
    return list(proposals.values())


def _add(proposal: Proposal, row: dict[str, str], is_summary: bool) -> bool:
    """Add a row, and tell whether it agrees with the earlier ones."""
    proposal.hashes.add(row["sourcehash"].lower())
    if not is_summary:
        caption = row["caption"]
        return not caption or proposal.alt_texts.setdefault(row["image"], caption) == caption
    earlier = proposal.summary, proposal.lead
    proposal.summary, proposal.lead = row["summary"], row["image"]
    proposal.lead_caption = row["caption"]
    return earlier in (("", ""), (proposal.summary, proposal.lead))


def _row(record: dict[str, Any], number: int) -> dict[str, str]:
    needed = (
        ["id", "sourcehash"] if "summary" in record else ["id", "sourcehash", "image", "caption"]
    )
    if absent := [name for name in needed if name not in record]:
        column = absent[0].replace("sourcehash", "source_hash")
        raise BadInput(
            f"line {number} has no column {column}: give a table that `summarize --output` or "
            "`caption --output` wrote, with all its columns"
        )
    cells = {name: str(record.get(name) or "") for name in _COLUMNS}
    row = {
        name: _CONTROL.sub(" ", re.sub(r"\r\n?", "\n", cell)).strip()
        for name, cell in cells.items()
    }
    if not row["id"]:
        raise BadInput(f"line {number} has no id")
    return row


def table_records(path: Path) -> _Rows:
    """Yield each row by the plain names of its columns."""
    kind = kind_of(path)
    if not path.is_file():
        raise BadInput("there is no such file")
    if kind in (".csv", ".tsv", ".txt"):
        yield from _under_header(read_delimited(path, _known))
    elif kind == ".xlsx":
        for _, rows in read_sheets(path, _known):
            yield from _under_header(rows)
            break
    elif kind == ".jsonl":
        for where, record in parsed_lines(path):
            if not isinstance(record, dict):
                raise BadInput(f"{where} is not one whole JSON object")
            yield int(where.split()[1]), _by_plain_names(record)
    elif kind == ".parquet":
        import pyarrow.parquet

        yield from enumerate(map(_by_plain_names, pyarrow.parquet.read_table(path).to_pylist()), 1)
    else:
        raise BadInput("results are a .csv, .tsv, .xlsx, .jsonl or .parquet file")


def _under_header(rows: Iterator[tuple[int, list[str]]]) -> _Rows:
    header = list(map(plain_name, next(rows, (0, []))[1]))
    for number, cells in rows:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise BadInput(f"line {number} has {len(cells)} cells for {len(header)} columns")
        yield number, dict.fromkeys(header) | dict(zip(header, map(unmarked, cells), strict=False))


def _by_plain_names(record: dict[str, Any]) -> dict[str, Any]:
    return {plain_name(name): cell for name, cell in record.items()}


def _known(cells: list[str]) -> int:
    return len(_COLUMNS.intersection(map(plain_name, cells)))
