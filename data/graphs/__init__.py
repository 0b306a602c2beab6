"""Graph readers. `read_graph` recognises a graph from its path."""

import re
from pathlib import Path

from standfirst.data.errors import StandfirstError
from standfirst.data.graphs import formats
from standfirst.data.graphs.builder import GraphBuilder
from standfirst.data.graphs.graph import Graph

# What a file is for, by its name without suffixes. The first match counts.
_ROLES = {
    "ids": r"entity2id",
    "labels": r"(.*[._-])?(labels|aliases|nodes)|entities|wikidata5m_entity",
    "unused": r"relation2id|relations|wikidata5m_(relation|text)|readme|licen[cs]e|type_constrain",
    "valid": r"(.*[._-])?(valid|validation|dev)(2id)?",
    "test": r"(.*[._-])?test(2id)?",
    "train": r"(.*[._-])?train(2id)?",
    "other": r".*",
}
_TEXT_FILE = re.compile(r"([^.].*?)\.(tsv|txt|csv)(\.gz)?", re.IGNORECASE)


def graph_files(name: str) -> dict[str, list[Path]]:
    """Return the graph's files by role: none for what may be the name of a PyKEEN data set."""
    path = Path(name)
    if not path.exists():
        if re.fullmatch(r"[\w-]+", name):
            return {}
        raise StandfirstError(f"{name} does not exist")
    roles: dict[str, list[Path]] = {}
    for file in sorted((path if path.is_dir() else path.parent).iterdir()):
        if found := _TEXT_FILE.fullmatch(file.name):
            roles.setdefault(_role(found[1].lower()), []).append(file)
    if path.is_file() and "2id." not in path.name.lower():
        labels = [file for file in roles.get("labels", []) if file != path]
        return {"train": [path], "labels": labels}
    if "ids" in roles:
        for role in roles.keys() - {"labels"}:
            roles[role] = [file for file in roles[role] if "2id" in file.name.lower()]
    roles["train"] = roles.get("train") or roles.get("other", [])
    if not roles["train"]:
        raise StandfirstError(f"{name} holds no file of triples (.tsv, .txt or .csv)")
    return {role: files for role, files in roles.items() if role not in ("unused", "other")}


def _role(stem: str) -> str:
    return next(role for role, names in _ROLES.items() if re.fullmatch(names, stem))


def read_graph(name: str) -> Graph:
    if not (files := graph_files(name)):
        return formats.pykeen_dataset(name)
    builder = GraphBuilder()
    ids = formats.openke_ids(files["ids"][0]) if "ids" in files else None
    parts = [
        builder.number(
            triple
            for path in files.get(part, [])
            for triple in (formats.openke_triples(path, ids) if ids else formats.triples(path))
        )
        for part in ("train", "valid", "test")
    ]
    if not len(parts[0]):
        raise StandfirstError(f"{name} holds no triples")
    for path in files.get("labels", []):
        builder.read_labels(path)
    if not ids:
        for path in [*files["train"], *files.get("valid", []), *files.get("test", [])]:
            builder.read_labels_among_triples(path)
    return builder.build(*parts)
