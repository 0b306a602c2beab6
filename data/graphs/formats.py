"""The forms in which graphs are published, each read as (head, relation, tail) names."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from standfirst.data.errors import StandfirstError, one_line
from standfirst.data.graphs.builder import GraphBuilder
from standfirst.data.graphs.graph import Graph
from standfirst.data.graphs.headers import TripleColumns, triple_columns
from standfirst.data.graphs.lines import NumberedRows, below_header, cell_rows, malformed

_Named = Iterator[tuple[str, str, str]]
_UNNAMED_RELATION = "related_to"  # of an edge list that has only the two ends


def triples(path: Path) -> _Named:
    """Read head, relation and tail under an optional header, or ConceptNet's assertions."""
    header, rows = below_header(path, lambda names: bool(triple_columns(names)))
    if not (first := next(rows, None)):
        return
    rows = chain([first], rows)
    if first[1][0].startswith("/a/["):
        yield from _conceptnet(path, rows)
    elif columns := triple_columns(header):
        yield from _named_columns(path, rows, columns, len(header))
    else:
        for number, cells in rows:
            if len(cells) != 3 or not all(cells):
                raise malformed(path, number, "a head, a relation and a tail", cells)
            yield cells[0], cells[1], cells[2]


def _named_columns(path: Path, rows: NumberedRows, columns: TripleColumns, width: int) -> _Named:
    for number, cells in rows:
        padded = cells + [""] * (width - len(cells))
        head, tail = padded[columns.head], padded[columns.tail]
        if len(cells) > width or not (head and tail):
            raise malformed(path, number, "a head, a relation and a tail", cells)
        relations = (padded[place] for place in columns.relations)
        yield head, next(filter(None, relations), _UNNAMED_RELATION), tail


def _conceptnet(path: Path, rows: NumberedRows) -> _Named:
    """Yield the English edges without word senses: /c/en/dog/n/wn/animal becomes /c/en/dog."""
    for number, cells in rows:
        if len(cells) < 4:
            raise malformed(path, number, "an assertion, a relation, a start and an end", cells)
        if cells[2].startswith("/c/en/") and cells[3].startswith("/c/en/"):
            head, tail = ("/".join(cell.split("/")[:4]) for cell in cells[2:4])
            if head != tail:
                yield head, cells[1], tail


def openke_ids(path: Path) -> dict[str, str]:
    """Read entity2id.txt: a count, then a name and its number a line."""
    names = {}
    for number, cells in _after_count(path):
        if len(cells) != 2:
            raise malformed(path, number, "a name and its number", cells)
        names[cells[1]] = cells[0]
    return names


def openke_triples(path: Path, entities: dict[str, str]) -> _Named:
    """Read train2id.txt: a count, then the numbers of head, tail and relation, in that order."""
    for number, cells in _after_count(path):
        if len(cells) != 3 or cells[0] not in entities or cells[1] not in entities:
            raise malformed(path, number, "two numbers from entity2id and a relation's", cells)
        yield entities[cells[0]], cells[2], entities[cells[1]]


def _after_count(path: Path) -> NumberedRows:
    rows = cell_rows(path)
    first = next(rows, None)
    return chain([first], rows) if first and len(first[1]) > 1 else rows


def pykeen_dataset(name: str) -> Graph:
    from pykeen.datasets import dataset_resolver

    try:
        dataset_class = dataset_resolver.lookup(name)
    except KeyError:
        raise StandfirstError(f"{name} does not exist, and is no PyKEEN data set") from None
    try:
        dataset = dataset_class()
        factories = [dataset.training, dataset.validation, dataset.testing]
    except Exception as error:  # Each data set downloads in its own way.
        raise StandfirstError(
            f"cannot get PyKEEN's {name} ({one_line(error)}): pass its files as --kg FOLDER"
        ) from None
    builder = GraphBuilder()
    parts = []
    for factory in factories:
        named = getattr(factory, "triples", [])
        parts.append(builder.number((str(h), str(r), str(t)) for h, r, t in named))
    return builder.build(*parts)
