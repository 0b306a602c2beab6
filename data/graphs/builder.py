"""Numbering the entities and relations of a graph while its files stream past."""

from array import array
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from standfirst.data.graphs.graph import Graph, Triples
from standfirst.data.graphs.lines import below_header, malformed

_LABEL_COLUMNS = {
    "id": {"id", "entity", "entity_id", "qid"},
    "label": {"label", "name", "title"},
    "aliases": {"aliases", "alias", "synonyms"},
    "description": {"description"},
}


class GraphBuilder:
    def __init__(self) -> None:
        self.entities: dict[str, int] = {}
        self._relations: dict[str, int] = {}
        self._names: dict[int, str] = {}
        self._descriptions: dict[int, str] = {}

    def number(self, triples: Iterable[tuple[str, str, str]]) -> Triples:
        entities, relations, numbers = self.entities, self._relations, array("i")
        for head, relation, tail in triples:
            numbers.append(entities.setdefault(head, len(entities)))
            numbers.append(relations.setdefault(relation, len(relations)))
            numbers.append(entities.setdefault(tail, len(entities)))
        return np.frombuffer(numbers, np.int32).reshape(-1, 3)

    def read_labels(self, path: Path) -> None:
        """A table with a header, or lines of an id, a label and then aliases."""
        header, rows = below_header(path, _label_header)
        for number, cells in rows:
            if header:
                row = {
                    name: cells[position]
                    for name, position in header.items()
                    if position < len(cells)
                }
                entity, names = row.get("id"), [row.get("label", ""), row.get("aliases", "")]
            else:
                row, entity, names = {}, cells[0], cells[1:]
            if not entity or not names:
                raise malformed(path, number, "an id, a label and any aliases", cells)
            index = self.entities.setdefault(entity, len(self.entities))
            joined = "\t".join(filter(None, [self._names.get(index), *names]))
            self._names[index] = joined.replace("|", "\t")
            if row.get("description"):
                self._descriptions[index] = row["description"]

    def build(self, train: Triples, *held_out: Triples) -> Graph:
        ids = list(self.entities)
        names = [self._names.get(index) or _name_in(id_) for index, id_ in enumerate(ids)]
        descriptions = [self._descriptions.get(index, "") for index in range(len(ids))]
        return Graph(ids, names, descriptions, train, *held_out)


def _label_header(cells: list[str]) -> dict[str, int] | None:
    header = {
        column: index
        for index, cell in enumerate(cells)
        for column, spellings in _LABEL_COLUMNS.items()
        if cell in spellings
    }
    return header if "id" in header and header.keys() & {"label", "aliases"} else None


def _name_in(entity: str) -> str:
    """An entity with no label goes by its id, or by the last part of its URI."""
    if entity.startswith(("/", "<", "http")):
        entity = entity.strip("<>").rpartition("/")[2]
    return entity.replace("_", " ")
