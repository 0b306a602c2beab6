"""An English dictionary: which words are names, which are verbs, and their lemmas."""

import gzip
import re
from functools import cache, lru_cache
from importlib.metadata import distribution
from pathlib import Path

from standfirst.data.stop_words import STOP_WORDS
from standfirst.data.text import without_accents

_WORD = re.compile(r"[^\W_]+(?:['’][^\W\d_]+)?")


@cache
def _entries() -> dict[str, dict[str, str]]:
    """Read each word's lemma by part of speech from LemmInflect, whose import takes seconds."""
    path = distribution("lemminflect").locate_file("lemminflect/resources/lemma_lu.csv.gz")
    entries: dict[str, dict[str, str]] = {}
    for line in gzip.decompress(Path(str(path)).read_bytes()).decode().splitlines():
        word, part, lemmas = line.split(",")
        entries.setdefault(word, {})[part] = lemmas.partition("/")[0]
    return entries


def words_of(text: str) -> list[str]:
    """Split a text into lower-case words, with no punctuation but the apostrophes inside them."""
    return _WORD.findall(text.lower().replace("’", "'"))


def parts_of_speech(word: str) -> set[str]:
    """Return what a word can be, in this letter case: noun, verb, aux, adj or adv."""
    return set(_entries().get(word, ()))


def is_common(word: str) -> bool:
    """Tell whether a lower-case word is in the dictionary as something other than a name."""
    return word in STOP_WORDS or word in _entries()


def is_listed_name(word: str) -> bool:
    """Tell whether the dictionary has the word with a capital, as it has Smith and London."""
    return word.capitalize() in _entries()


@lru_cache(maxsize=1 << 16)
def lemma(word: str) -> str:
    """Return the form under which a lower-case word is compared: "opened" is "open"."""
    word = without_accents(word.partition("'")[0])
    if word in STOP_WORDS:
        return word
    entry = _entries().get(word, {})
    return entry.get("verb") or entry.get("noun") or word


def lemmas_of(text: str) -> list[str]:
    return [lemma(word) for word in words_of(text)]


def content_lemmas(text: str) -> set[str]:
    """Return the lemmas that say what a text is about."""
    return {lemma(word) for word in words_of(text) if not word.endswith("n't")} - STOP_WORDS
