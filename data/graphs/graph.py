"""A knowledge graph as it is read, and as the `graph` stage stores it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from standfirst.data.store.rows import tensor_view

Triples = NDArray[np.int32]  # [n, 3]: head, relation, tail


def no_triples() -> Triples:
    return np.zeros((0, 3), np.int32)


@dataclass
class Graph:
    ids: list[str]
    names: list[str]  # an entity's label and then its aliases, joined by tabs
    descriptions: list[str]
    train: Triples
    valid: Triples = field(default_factory=no_triples)
    test: Triples = field(default_factory=no_triples)

    def all_triples(self) -> Triples:
        return np.concatenate([self.train, self.valid, self.test])


@dataclass(frozen=True)
class EmbeddedGraph:
    """The one row of the `graph` stage. Its lists have an element an entity."""

    row: pa.RecordBatch

    def value(self, column: str) -> Any:
        return self.row[column][0].as_py()

    @cached_property
    def identity(self) -> str:
        """Return the hash of the entities, names and edges: all that linking depends on."""
        return str(self.value("identity"))

    @property
    def vectors(self) -> NDArray[np.float32]:
        return tensor_view(self.row["vectors"].flatten())

    @property
    def edges(self) -> NDArray[np.int32]:
        return tensor_view(self.row["edges"].flatten())

    def report(self) -> dict[str, Any]:
        return {name: self.value(name) for name in ("entities", "triples", "mrr", "hits_at_10")}
