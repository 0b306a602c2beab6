"""The column names that graph files have, as Gephi, Wikidata's queries and Neo4j write them."""

from dataclasses import dataclass

_HEAD = "head subject source from item entity node1 startid start src s h sourceid headid".split()
_TAIL = "tail object target to value node2 endid end dst o t targetid tailid".split()
# The first that is filled counts: Gephi's `type` often says only "Directed".
_RELATION = (
    "relation predicate property rel relationship prop wd p r relationid relationtype edge "
    "interaction propertylabel proplabel predicatelabel wdlabel label kind type"
).split()
_EDGE_DETAILS = {"id", "weight", "timeset", "interval", ""}
_ID = "id entity entityid qid item node uri".split()
_LABEL = "label name title".split()
_ALIASES = "aliases alias synonyms altlabel altlabels".split()


@dataclass(frozen=True)
class TripleColumns:
    head: int
    relations: list[int]
    tail: int


@dataclass(frozen=True)
class LabelColumns:
    id: int
    label: int | None
    aliases: int | None
    description: int | None


def triple_columns(header: list[str]) -> TripleColumns | None:
    heads, tails = _places(header, _HEAD), _places(header, _TAIL)
    if not (heads and tails):  # A query may select the labels alone.
        heads = heads or _places(header, [f"{name}label" for name in _HEAD])
        tails = tails or _places(header, [f"{name}label" for name in _TAIL])
    if not (heads and tails):
        return None
    relations = _places(header, _RELATION)
    ends = header[heads[0]], header[tails[0]]
    others = {name for name in header if not name.startswith(ends) or name == ""}
    if not relations and not others <= _EDGE_DETAILS:
        return None  # It is a triple, such as "head PartOf tail".
    return TripleColumns(heads[0], relations, tails[0])


def label_columns(header: list[str]) -> LabelColumns | None:
    """Return the columns of a file of labels."""
    for column in _places(header, _ID):
        if columns := labels_of(header, column, prefixes=["", header[column]]):
            return columns
    return None


def labels_of(header: list[str], column: int, prefixes: list[str]) -> LabelColumns | None:
    """Return the columns that describe the ids in `column`, as `itemLabel` does for `item`."""

    def place(names: list[str]) -> int | None:
        spellings = [prefix + name for prefix in prefixes for name in names]
        return next(iter(_places(header, spellings)), None)

    label, aliases = place(_LABEL), place(_ALIASES)
    if label is None and aliases is None:
        return None
    return LabelColumns(column, label, aliases, place(["description"]))


def _places(header: list[str], names: list[str]) -> list[int]:
    return [header.index(name) for name in names if name in header]
