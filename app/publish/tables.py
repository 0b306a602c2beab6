"""Writing summaries and captions as a table: CSV, JSON Lines or Parquet."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from standfirst.data.batches import batched
from standfirst.data.delimited import write_csv
from standfirst.data.errors import StandfirstError
from standfirst.data.outputs import OutputFile
from standfirst.results import Caption, Summary

_Rows = Iterator[dict[str, Any]]
_STRINGS = pa.list_(pa.string())


def _schema(columns: str) -> pa.Schema:
    return pa.schema(
        {name: _STRINGS if name == "notes" else pa.string() for name in columns.split()}
    )


SUMMARY_COLUMNS = _schema("id title source summary image caption notes source_hash")
CAPTION_COLUMNS = _schema("id source image caption existing source_hash")


class ResultTable:
    """A file for `--output`. Making one checks its name, before the results cost any time."""

    def __init__(self, path: Path, columns: pa.Schema, work: Path | None) -> None:
        if path.suffix.lower() not in _WRITERS:
            raise StandfirstError(f"--output {path}: its name must end in {', '.join(_WRITERS)}")
        self.file, self.columns = OutputFile(path, work), columns

    def write(self, results: Iterable[Summary | Caption]) -> int:
        """Write every result, a few in memory at a time, and return their number."""
        written = 0

        def rows() -> _Rows:
            nonlocal written
            for result in results:
                written += 1
                yield _row(result)

        with self.file.writing() as temporary:
            _WRITERS[self.file.path.suffix.lower()](temporary, rows(), self.columns)
        return written


def _row(result: Summary | Caption) -> dict[str, Any]:
    source = result.source if isinstance(result, Summary) else result.article_source
    return result.as_json() | {"source": source, "source_hash": result.source_hash}


def _csv(path: Path, rows: _Rows, columns: pa.Schema) -> None:
    def lines() -> Iterator[list[str]]:
        yield columns.names
        for row in rows:
            cells = (row[name] or "" for name in columns.names)
            yield [" ".join(cell) if isinstance(cell, list) else cell for cell in cells]

    write_csv(path, lines())


def _json_lines(path: Path, rows: _Rows, columns: pa.Schema) -> None:
    """Write all the fields of `--json`, and not the table's columns alone."""
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def _parquet(path: Path, rows: _Rows, columns: pa.Schema) -> None:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetWriter(path, columns) as writer:
        for some in batched(rows, 2000):
            writer.write_batch(pa.RecordBatch.from_pylist(some, columns))


_WRITERS: dict[str, Callable[[Path, _Rows, pa.Schema], None]] = {
    ".csv": _csv,
    ".jsonl": _json_lines,
    ".parquet": _parquet,
}
