"""Corpora with an article a row: JSON Lines, CSV, TSV, Parquet and Arrow."""

import gzip
import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa

from standfirst.data.corpora.columns import map_columns, matching_columns, row_draft
from standfirst.data.corpora.entry import MAX_SOURCE_BYTES, Draft, Entry, refused
from standfirst.data.delimited import read_delimited
from standfirst.data.errors import BadInput, one_line
from standfirst.data.files import open_text
from standfirst.data.settings.corpus import Columns
from standfirst.data.store.keys import digest, stamp

# Where a row is, and its cells by field or the reason why it has none.
_Rows = Iterator[tuple[str, dict[str, Any] | BadInput]]


def scan_table(
    path: Path, read: Callable[[Path, Columns], _Rows], columns: Columns, split: str
) -> Iterator[Entry]:
    folder = path.absolute().parent
    try:
        for where, cells in read(path, columns):
            if isinstance(cells, BadInput):
                yield refused(f"{path}, {where}", str(cells))
            else:
                yield row_entry(cells, f"{path}, {where}", folder, split)
    except (BadInput, pa.ArrowInvalid, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise BadInput(f"{path}: {one_line(error)}") from None


def row_entry(cells: Mapping[str, Any], name: str, folder: Path, split: str = "") -> Entry:
    try:
        draft = row_draft(cells, folder, split)
    except BadInput as error:
        return refused(name, str(error))
    images = [(vars(image), image.path and stamp(image.path)) for image in draft.images]
    return Entry(digest(vars(draft) | {"images": images}), name, partial(_given, draft))


def _given(draft: Draft) -> Draft:
    return draft


def record_cells(record: object, columns: Columns) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise BadInput("it is not a JSON object: write one article a line, as {...}")
    mapping = map_columns(tuple(record), columns, whole=False)
    return {field: record[name] for field, name in mapping.items()}


def json_lines(path: Path, columns: Columns) -> _Rows:
    with open_text(path) as file:
        for number in count(1):
            if not (line := file.readline(MAX_SOURCE_BYTES)):
                return
            try:
                if len(line) == MAX_SOURCE_BYTES:
                    while line[-1:] not in ("", "\n"):
                        line = file.readline(MAX_SOURCE_BYTES)
                    raise BadInput(f"it is longer than the limit of {MAX_SOURCE_BYTES >> 20} MB")
                if line.strip():
                    yield f"line {number}", record_cells(json.loads(line), columns)
            except (json.JSONDecodeError, RecursionError) as error:
                reason = getattr(error, "msg", "nested too deeply")
                yield f"line {number}", BadInput(f"it is not one whole JSON object ({reason})")
            except BadInput as error:
                yield f"line {number}", error


def json_list(document: object, _: Path, columns: Columns) -> _Rows:
    """A parsed .json file: a list of articles, or one."""
    for number, record in enumerate(document if isinstance(document, list) else [document], 1):
        try:
            yield f"item {number}", record_cells(record, columns)
        except BadInput as error:
            yield f"item {number}", error


def delimited(path: Path, columns: Columns) -> _Rows:
    rows = read_delimited(path, lambda cells: len(matching_columns(cells, columns)))
    _, header = next(rows, (0, []))
    mapping = map_columns(tuple(header), columns)
    for number, row in rows:
        if any(cell.strip() for cell in row[len(header) :]):
            yield f"line {number}", BadInput(f"it has {len(row)} cells for {len(header)} columns")
        else:
            named = dict(zip(header, row, strict=False))
            yield f"line {number}", {field: named.get(name) for field, name in mapping.items()}


def parquet(path: Path, columns: Columns) -> _Rows:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        mapping = map_columns(tuple(file.schema_arrow.names), columns)
        yield from _batch_rows(file.iter_batches(64, columns=list(set(mapping.values()))), mapping)


def arrow(path: Path, columns: Columns) -> _Rows:
    with pa.memory_map(str(path)) as file:
        is_file = file.read_at(6, 0) == b"ARROW1"  # `datasets` writes the stream format instead.
        table = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(file).read_all()
    mapping = map_columns(tuple(table.column_names), columns)
    yield from _batch_rows(table.select(list(set(mapping.values()))).to_batches(64), mapping)


def _batch_rows(batches: Iterator[pa.RecordBatch], mapping: dict[str, str]) -> _Rows:
    rows = (row for batch in batches for row in batch.to_pylist())
    for number, row in enumerate(rows, start=1):
        if any(row.values()):
            yield f"row {number}", {field: row[name] for field, name in mapping.items()}


TABLE_READERS = {
    ".jsonl": json_lines,
    ".ndjson": json_lines,
    ".csv": delimited,
    ".tsv": delimited,
    ".parquet": parquet,
    ".arrow": arrow,
    ".feather": arrow,
}
