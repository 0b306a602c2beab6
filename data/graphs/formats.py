"""The forms in which graphs are published, each read as (head, relation, tail) names."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from standfirst.data.errors import StandfirstError, one_line
from standfirst.data.graphs.builder import GraphBuilder
from standfirst.data.graphs.graph import Graph
from standfirst.data.graphs.lines import NumberedRows, below_header, cell_rows, malformed

_Named = Iterator[tuple[str, str, str]]
_HEADER = [
    {"head", "subject", "source", "from"},
    {"relation", "predicate", "property", "rel"},
    {"tail", "object", "target", "to"},
]


def triples(path: Path) -> _Named:
    """Lines of head, relation and tail, under an optional header; or ConceptNet's assertions."""
    header, rows = below_header(path, _triples_header)
    if not (first := next(rows, None)):
        return
    rows = chain([first], rows)
    if first[1][0].startswith("/a/["):
        yield from _conceptnet(path, rows)
        return
    head, relation, tail, width = header or (0, 1, 2, 3)
    for number, cells in rows:
        if not max(head, relation, tail) < len(cells) <= width or not (
            cells[head] and cells[relation] and cells[tail]
        ):
            raise malformed(path, number, "a head, a relation and a tail", cells)
        yield cells[head], cells[relation], cells[tail]


def _triples_header(cells: list[str]) -> list[int] | None:
    """The three columns' places, and the number of columns."""
    found = [[index for index, cell in enumerate(cells) if cell in names] for names in _HEADER]
    return [*(places[0] for places in found), len(cells)] if all(found) else None


def _conceptnet(path: Path, rows: NumberedRows) -> _Named:
    """English edges, without the word senses: /c/en/dog/n/wn/animal becomes /c/en/dog."""
    for number, cells in rows:
        if len(cells) < 4:
            raise malformed(path, number, "an assertion, a relation, a start and an end", cells)
        if cells[2].startswith("/c/en/") and cells[3].startswith("/c/en/"):
            head, tail = ("/".join(cell.split("/")[:4]) for cell in cells[2:4])
            if head != tail:
                yield head, cells[1], tail


def openke_ids(path: Path) -> dict[str, str]:
    """entity2id.txt: a count, then a name and its number a line."""
    names = {}
    for number, cells in _after_count(path):
        if len(cells) != 2:
            raise malformed(path, number, "a name and its number", cells)
        names[cells[1]] = cells[0]
    return names


def openke_triples(path: Path, entities: dict[str, str]) -> _Named:
    """train2id.txt: a count, then the numbers of head, tail and relation, in that order."""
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
    parts = (getattr(factory, "triples", []) for factory in factories)
    return builder.build(*(builder.number(tuple(map(str, t)) for t in part) for part in parts))  # type: ignore[misc]
