"""Numbering the entities and relations of a graph while its files stream past."""

from array import array
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from standfirst.data.graphs.graph import Graph, Triples
from standfirst.data.graphs.headers import LabelColumns, label_columns, labels_of, triple_columns
from standfirst.data.graphs.lines import below_header, malformed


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
        """Read a table with a header, or lines of an id, a label and then aliases."""
        header, rows = below_header(path, lambda names: bool(label_columns(names)))
        columns = label_columns(header)
        for number, cells in rows:
            if columns and columns.id < len(cells) and cells[columns.id]:
                self._describe(header, cells, columns)
            elif not columns and len(cells) > 1 and cells[0]:
                self._add_names(cells[0], cells[1:])
            else:
                raise malformed(path, number, "an id, a label and any aliases", cells)

    def read_labels_among_triples(self, path: Path) -> None:
        """Read the labels that a Wikidata query puts beside the two ends of each triple."""
        header, rows = below_header(path, lambda names: bool(triple_columns(names)))
        if not (triple := triple_columns(header)):
            return
        ends = [labels_of(header, end, [header[end]]) for end in (triple.head, triple.tail)]
        labelled = [columns for columns in ends if columns]
        for _, cells in rows if labelled else []:
            for columns in labelled:
                if self.entities[cells[columns.id]] not in self._names:
                    self._describe(header, cells, columns)

    def _describe(self, header: list[str], cells: list[str], columns: LabelColumns) -> None:
        def cell(place: int | None) -> str:
            return cells[place] if place is not None and place < len(cells) else ""

        aliases = cell(columns.aliases)
        if columns.aliases is not None and header[columns.aliases].endswith("altlabel"):
            aliases = aliases.replace(", ", "|")  # Wikidata's label service joins them so.
        index = self._add_names(cell(columns.id), [cell(columns.label), aliases])
        if description := cell(columns.description):
            self._descriptions[index] = description

    def _add_names(self, entity: str, names: list[str]) -> int:
        index = self.entities.setdefault(entity, len(self.entities))
        joined = "\t".join(filter(None, [self._names.get(index), *names]))
        self._names[index] = joined.replace("|", "\t")
        return index

    def build(self, train: Triples, *held_out: Triples) -> Graph:
        ids = list(self.entities)
        names = [self._names.get(index) or _name_in(id_) for index, id_ in enumerate(ids)]
        descriptions = [self._descriptions.get(index, "") for index in range(len(ids))]
        return Graph(ids, names, descriptions, train, *held_out)


def _name_in(entity: str) -> str:
    """Return the name of an entity with no label: its id, or the last part of its URI."""
    if entity.startswith(("/", "<", "http")):
        entity = entity.strip("<>").rpartition("/")[2]
    return entity.replace("_", " ")
