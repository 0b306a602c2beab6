"""Reading a stage's rows by key from memory-mapped Arrow shards."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, groupby
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from standfirst.data.store.keys import KEY_LENGTH

Keys = NDArray[np.bytes_]
Positions = NDArray[np.int64]
_KEY_TYPE = f"S{KEY_LENGTH}"
_ROWS_AT_ONCE = 256


def key_array(keys: Iterable[str]) -> Keys:
    return np.fromiter(keys, dtype=_KEY_TYPE)


def tensor_column(values: NDArray[Any]) -> pa.Array:
    """Store an array of [rows, ...] as nested fixed-size lists, whose offsets cannot overflow."""
    column = pa.array(np.ascontiguousarray(values).reshape(-1))
    for size in reversed(values.shape[1:]):
        column = pa.FixedSizeListArray.from_arrays(column, size)
    return column


def tensor_view(column: pa.Array) -> NDArray[Any]:
    """Undo `tensor_column`, with no copy."""
    shape = [len(column)]
    while pa.types.is_fixed_size_list(column.type):
        shape.append(column.type.list_size)
        column = column.flatten()
    view: NDArray[Any] = column.to_numpy().reshape(shape)
    return view


class Rows:
    """Record batches with a `key` column. A position is a row's number across all of them."""

    def __init__(self, batches: Sequence[pa.RecordBatch] = ()) -> None:
        self.batches = list(batches)
        self._starts = [0, *accumulate(map(len, self.batches))]
        self._views: dict[str, list[NDArray[Any]]] = {}

    def __len__(self) -> int:
        return self._starts[-1]

    def __contains__(self, key: str) -> bool:
        return self.position(key) >= 0

    @cached_property
    def keys(self) -> Keys:
        columns = (batch["key"].cast(pa.binary(KEY_LENGTH)) for batch in self.batches)
        views = [np.frombuffer(column.buffers()[1], _KEY_TYPE, len(column)) for column in columns]
        return np.concatenate([key_array([]), *views])

    @cached_property
    def _order(self) -> Positions:
        return np.argsort(self.keys, kind="stable")

    def locate(self, keys: Keys) -> Positions:
        """Find each key's position, or -1."""
        if not len(self):
            return np.full(len(keys), -1)
        nearest = self._order.take(self.keys.searchsorted(keys, sorter=self._order), mode="clip")
        return np.where(self.keys[nearest] == keys, nearest, -1)

    def position(self, key: str) -> int:
        wanted = key.encode()
        rank = self.keys.searchsorted(wanted, sorter=self._order)
        if rank == len(self) or self.keys[self._order[rank]] != wanted:
            return -1
        return int(self._order[rank])

    def read(
        self, positions: Positions, columns: Sequence[str] | None = None
    ) -> Iterator[dict[str, Any]]:
        """Yield the rows at these positions, in that order, a few in memory at a time."""
        for start in range(0, len(positions), _ROWS_AT_ONCE):
            some = positions[start : start + _ROWS_AT_ONCE]
            found: dict[int, dict[str, Any]] = {}
            for number, group in groupby(sorted(some.tolist()), self._batch_of):
                wanted = list(group)
                batch = self.batches[number].select(columns) if columns else self.batches[number]
                taken = batch.take(np.array(wanted) - self._starts[number])
                found.update(zip(wanted, taken.to_pylist(), strict=True))
            yield from (found[position] for position in some.tolist())

    def slice(self, position: int) -> pa.RecordBatch:
        """Return one row, with no copy."""
        number = self._batch_of(position)
        return self.batches[number].slice(position - self._starts[number], 1)

    def get(self, key: str) -> pa.RecordBatch | None:
        position = self.position(key)
        return self.slice(position) if position >= 0 else None

    def table(self, keys: Keys) -> pa.Table:
        """Gather the rows with these keys, in the shards' order, with no copy."""
        wanted, pieces = np.isin(self.keys, keys), []
        for batch, start in zip(self.batches, self._starts, strict=False):
            edges = np.flatnonzero(np.diff(wanted[start : start + len(batch)], prepend=0, append=0))
            pieces += [batch[first:last] for first, last in edges.reshape(-1, 2).tolist()]
        return pa.Table.from_batches(pieces) if pieces else pa.table({})

    def tensors(self, keys: Sequence[str], column: str) -> list[NDArray[Any]]:
        """Return views of a tensor column, for keys that are all present."""
        positions = self.locate(key_array(keys)).tolist()
        if not positions:
            return []
        if column not in self._views:
            self._views[column] = [tensor_view(batch[column]) for batch in self.batches]
        views, numbers = self._views[column], map(self._batch_of, positions)
        return [
            views[n][index - self._starts[n]] for n, index in zip(numbers, positions, strict=True)
        ]

    def shape(self, column: str) -> tuple[int, int]:
        """Return the shape of a column of matrices; (0, 0) if there are no rows."""
        if not len(self):
            return 0, 0
        matrix = self.batches[0].schema.field(column).type
        return matrix.list_size, matrix.value_type.list_size

    def _batch_of(self, position: int) -> int:
        return bisect_right(self._starts, position) - 1
