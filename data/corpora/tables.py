"""Corpora with an article a row: JSON Lines, CSV, TSV, Excel, Parquet and Arrow."""

import gzip
import json
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from standfirst.data.corpora.account import OUR_OWN
from standfirst.data.corpora.columns import TextNotFound, map_columns, matching_columns
from standfirst.data.corpora.entry import MAX_SOURCE_BYTES, Entry, plain_name
from standfirst.data.corpora.exports import as_flat_record
from standfirst.data.corpora.rows import (
    Table,
    is_kind_column,
    record_cells,
    row_entry,
    why_no_article,
)
from standfirst.data.corpora.workbooks import read_sheets
from standfirst.data.delimited import read_delimited
from standfirst.data.errors import BadInput, NoArticles, PartlyRead, one_line
from standfirst.data.files import open_text

__all__ = ["record_cells", "row_entry"]

# Where a row is, and its record or the reason why it has none.
Records = Iterator[tuple[str, object]]
_BATCH_BYTES, _BATCH_ROWS = 16 << 20, 64
_FIRST_ROWS = 8  # that tell what a file is
_DAMAGED = (PartlyRead, pa.ArrowException, EOFError, gzip.BadGzipFile, zlib.error)


def scan_table(table: Table, records: Records, in_folder: bool = False) -> Iterator[Entry]:
    """Yield an entry a record. A file that breaks off after some of them is `PartlyRead`."""
    first: list[tuple[str, object]] = []
    try:
        first += islice(records, _FIRST_ROWS)
        articles = [record for _, record in first if not why_no_article(record)]
        _check_first_rows(table, articles, in_folder)
        header = None
        for where, record in chain(first, records):
            if table.leaves_out(where, record):
                continue
            try:
                if isinstance(record, BadInput):
                    raise record
                record, extra = as_flat_record(record, table.columns)
                cells = record_cells(record, table.columns)
            except BadInput as error:
                yield table.refuse(where, error)
                continue
            if isinstance(record, dict) and header != tuple(record):
                header = tuple(record)
                _account_for_columns(table, header)
            yield table.entry(where, cells | extra)
    except NoArticles:
        raise
    except TextNotFound as error:
        raise BadInput(f"{table.path}: {error}") from None
    except (*_DAMAGED, BadInput, OSError) as error:
        failure = PartlyRead if first or isinstance(error, _DAMAGED) else BadInput
        raise failure(f"{table.path}: {one_line(error)}") from None


def _check_first_rows(table: Table, records: list[object], in_folder: bool) -> None:
    """Refuse a file as a whole if it is one of our results, or if its text cannot be told."""
    lost = None
    for record in records:
        if in_folder and isinstance(record, dict):
            _refuse_results(list(record))
        try:
            cells = record_cells(as_flat_record(record, table.columns)[0], table.columns)
            if "text" in cells:
                return
        except TextNotFound as error:
            lost = error
        except BadInput:
            continue
    if lost:
        raise lost


def _refuse_results(header: list[str]) -> None:
    if "sourcehash" in map(plain_name, header):
        raise NoArticles(OUR_OWN)


def _account_for_columns(table: Table, header: tuple[str, ...]) -> None:
    used = map_columns(header, table.columns, whole=False).values()
    table.account.leave_out_columns([name for name in header if name not in used])


def _checked(table: Table, header: list[str]) -> dict[str, str]:
    """Return the column of each field, or say what is wrong with the header."""
    try:
        return map_columns(tuple(header), table.columns)
    except BadInput:
        _refuse_results(header)
        raise


def json_lines(table: Table) -> Records:
    return parsed_lines(table.path)


def parsed_lines(path: Path) -> Records:
    with open_text(path) as file:
        for number in count(1):
            if not (line := file.readline(MAX_SOURCE_BYTES)):
                return
            if len(line) == MAX_SOURCE_BYTES:
                while line[-1:] not in ("", "\n"):
                    line = file.readline(MAX_SOURCE_BYTES)
                limit = MAX_SOURCE_BYTES >> 20
                yield f"line {number}", BadInput(f"it is longer than the limit of {limit} MB")
            elif line.strip():
                yield f"line {number}", _parsed(line)


def _parsed(line: str) -> object:
    try:
        return json.loads(line)
    except RecursionError:
        return BadInput("it is nested too deeply")
    except ValueError as error:
        reason = getattr(error, "msg", "a number is too long")
        return BadInput(f"it is not one whole JSON object ({reason})")


def delimited(table: Table) -> Records:
    rows = read_delimited(table.path, partial(_known_names, table))
    return _under_header(table, ((f"line {number}", row) for number, row in rows))


def workbook(table: Table) -> Records:
    """Read each sheet that has a table of articles, and account for the others."""
    problems = {}
    sheets = 0
    for name, rows in read_sheets(table.path, partial(_known_names, table)):
        sheets += 1
        try:
            yield from _under_header(
                table, ((f"{name}, row {number}", row) for number, row in rows)
            )
        except BadInput as error:
            problems[name] = error
    if problems and len(problems) == sheets:
        raise next(iter(problems.values()))
    for name, problem in problems.items():
        table.account.leave_out("sheets", f"{name} ({problem})")


def _known_names(table: Table, cells: list[str]) -> int:
    return len(matching_columns(cells, table.columns))


def _under_header(table: Table, rows: Iterator[tuple[str, list[str]]]) -> Records:
    _, header = next(rows, ("", []))
    if not header:
        raise BadInput("it is empty")
    _checked(table, header)
    for where, row in rows:
        if any(cell.strip() for cell in row[len(header) :]):
            yield where, BadInput(f"it has {len(row)} cells for {len(header)} columns")
        else:
            yield where, dict.fromkeys(header) | dict(zip(header, row, strict=False))


def parquet(table: Table) -> Records:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(table.path, buffer_size=1 << 20, pre_buffer=False) as file:
        wanted = _wanted_columns(table, file.schema_arrow)

        def batches() -> Iterator[pa.RecordBatch]:
            for group in range(file.num_row_groups):
                sizes = file.metadata.row_group(group)
                rows = _rows_in_a_batch(sizes.total_byte_size, sizes.num_rows)
                yield from file.iter_batches(rows, [group], wanted, use_threads=False)

        yield from _batch_records(batches())


def arrow(table: Table) -> Records:
    with pa.memory_map(str(table.path)) as file:
        is_file = file.read_at(6, 0) == b"ARROW1"  # `datasets` writes the stream format instead.
        content = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(file).read_all()
    if {b"format", b"seconds"} <= (content.schema.metadata or {}).keys():
        raise NoArticles(OUR_OWN)
    content = content.select(_wanted_columns(table, content.schema))
    rows = _rows_in_a_batch(content.nbytes, content.num_rows)
    yield from _batch_records(iter(content.to_batches(rows)))


def _wanted_columns(table: Table, schema: pa.Schema) -> list[str]:
    """Return the columns to load: others may be large, such as embeddings."""
    mapping = _checked(table, schema.names)
    wanted, unused = [], []
    for column in schema:
        may_be_text = "text" not in mapping and "string" in str(column.type)
        tells_kind = is_kind_column(column.name) or column.name == "source_hash"
        if column.name in mapping.values() or may_be_text or tells_kind:
            wanted.append(column.name)
        else:
            unused.append(column.name)
    table.account.leave_out_columns(unused)
    return wanted


def _rows_in_a_batch(size: int, rows: int) -> int:
    return max(1, min(_BATCH_ROWS, _BATCH_BYTES * rows // max(1, size)))


def _batch_records(batches: Iterator[pa.RecordBatch]) -> Records:
    rows: Iterator[dict[str, Any]] = (row for batch in batches for row in batch.to_pylist())
    for number, row in enumerate(rows, start=1):
        if any(row.values()):
            yield f"row {number}", row


TABLE_READERS: dict[str, Callable[[Table], Records]] = {
    ".jsonl": json_lines,
    ".ndjson": json_lines,
    ".csv": delimited,
    ".tsv": delimited,
    ".xlsx": workbook,
    ".parquet": parquet,
    ".arrow": arrow,
    ".feather": arrow,
}
