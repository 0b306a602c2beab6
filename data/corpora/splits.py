"""The split that a file's name or its folder's gives it.

`test.jsonl`, `cnn_train_1000.csv` and `val/` name splits. `dev-blog.jsonl`, `train_test_split/` and
a blog's `dev/` section do not. A doubtful name counts if its twin for another split is beside it.
"""

import os
import re
from functools import lru_cache
from pathlib import Path

SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_WORD = re.compile(r"[a-z]+")
_GENERIC = frozenset(
    "data dataset set split of part shard chunk sample samples subset articles posts docs corpus "
    "captions images annotations v small tiny mini full all clean cleaned final raw processed "
    "jsonl ndjson json csv tsv xlsx parquet arrow feather xml gz".split()
)
_ALSO_TOPICS = {"dev", "training", "testing"}
_WRITINGS = {"articles", "posts", "docs"}


class PathSplits:
    """The splits of the files under one corpus folder, or of a corpus that is one file."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._of_folder = lru_cache(maxsize=None)(self._folder_split)
        self._siblings = lru_cache(maxsize=64)(_sibling_names)

    def of_table(self, path: Path) -> str:
        before, word, after = _around_split_word(path.name)
        is_topic = word in _ALSO_TOPICS and bool(before or _WRITINGS.intersection(after))
        sure = _GENERIC.issuperset(after) and not is_topic
        if word and (sure or self._has_twin(path, word)):
            return SPLIT_NAMES[word]
        return self._of_folder(path.parent, False)

    def of_document(self, path: Path, in_site: bool) -> str:
        """Go by the folders alone: a document is named after its subject."""
        return self._of_folder(path.parent, in_site)

    def _folder_split(self, folder: Path, in_site: bool) -> str:
        before, word, after = _around_split_word(folder.name)
        inside = folder.is_relative_to(self._root)
        sure = inside and not in_site and word not in _ALSO_TOPICS
        if word and sure and _GENERIC.issuperset(before + after):
            return SPLIT_NAMES[word]
        if word and self._has_twin(folder, word):
            return SPLIT_NAMES[word]
        if inside and folder != self._root:
            return self._of_folder(folder.parent, in_site)
        return ""

    def _has_twin(self, path: Path, word: str) -> bool:
        """Tell whether the same name stands beside it, with train in the place of test or so."""
        others = [name for name, split in SPLIT_NAMES.items() if split != SPLIT_NAMES[word]]
        if word in _ALSO_TOPICS:
            others = [name for name in others if name not in _ALSO_TOPICS]
        shape = _shape(path.name)
        return any(shape.replace(word, other) in self._siblings(path.parent) for other in others)


def _around_split_word(name: str) -> tuple[list[str], str, list[str]]:
    """Return the name's one split word, with the words before and after it."""
    words = _WORD.findall(name.lower())
    places = [index for index, word in enumerate(words) if word in SPLIT_NAMES]
    if len(places) != 1:
        return [], "", []
    return words[: places[0]], words[places[0]], words[places[0] + 1 :]


def _shape(name: str) -> str:
    """Return a name's words, without the numbers and hashes that shards have."""
    return " ".join(_WORD.findall(re.sub(r"[0-9a-f]{12,}", "", name.lower())))


def _sibling_names(folder: Path) -> set[str]:
    try:
        return set(map(_shape, os.listdir(folder)))
    except OSError:
        return set()
