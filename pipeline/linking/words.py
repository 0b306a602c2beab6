"""Words as the linker compares them: spaCy's tokens, folded to match a graph's names."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from standfirst.data.errors import StandfirstError, one_line
from standfirst.data.stop_words import STOP_WORDS
from standfirst.data.text import without_accents

STOP_KEYS = STOP_WORDS | {"s", ","}  # with what `fold` leaves of a possessive and of a comma
_PIECE = re.compile(r"[^\W_]+|[,&]")
_NO_WORD = re.compile(r"(?<!\S)\S{100,}")  # spaCy would take time in the square of its length.
_JOINERS = frozenset("-‐‑./'’")  # They may stand inside a name, and say nothing about it.
_NOT_NAMES = {"DATE", "TIME", "PERCENT", "MONEY", "QUANTITY", "ORDINAL", "CARDINAL"}


def fold(name: str) -> str:
    """Return the key under which a name is looked up: "St. Étienne" has "st etienne"."""
    name = without_accents(name)
    return " ".join(_PIECE.findall(name.lower().replace(".", ""))).replace("&", "and")


@lru_cache(maxsize=1 << 18)
def _lemmas(word: str) -> dict[str, tuple[str, ...]]:
    import lemminflect

    lemmas: dict[str, tuple[str, ...]] = lemminflect.getAllLemmas(word)
    return lemmas


def is_common(word: str) -> bool:
    """Tell whether a folded word is in the dictionary as something other than a name."""
    return word in STOP_KEYS or word.isdecimal() or bool(_lemmas(word))


def is_noun(word: str) -> bool:
    return "NOUN" in _lemmas(word) and word not in STOP_KEYS


def is_adjective(word: str) -> bool:
    return "ADJ" in _lemmas(word)


def is_verb(word: str) -> bool:
    return "VERB" in _lemmas(word)


def singular(word: str) -> str:
    return _lemmas(word).get("NOUN", (word,))[0]


class Word(NamedTuple):
    text: str
    key: str  # folded; "" for a joiner, and "|" for a mark that no name runs across
    singular: str
    capital: bool
    upper: bool
    common: bool


@dataclass(frozen=True)
class Passage:
    """A title or a text. Its words have no white space among them."""

    words: list[Word]
    starts: list[int]
    sentence: list[int]  # of each word
    names: dict[int, int] | None  # which of a NER model's names a word is in, if one was used

    @cached_property
    def cased(self) -> bool:
        """Whether capitals mark names: not in lower-cased text, nor where every word has one."""
        capitals = [word.capital for word in self.words[:200] if len(word.key) > 3]
        headline = len(capitals) > 3 and all(capitals) and max(self.sentence) <= 0
        return any(word.capital for word in self.words) and not headline

    def opens_sentence(self, index: int) -> bool:
        """Tell whether a word is first in its sentence or quotation, where any has a capital."""
        if index == 0 or self.sentence[index - 1] != self.sentence[index]:
            return True
        before = self.words[index - 1].text
        return before in ('"', "“", "‘", "'", ":", "--", "-", "—") and (
            before != "-" or self.starts[index - 1] + 1 < self.starts[index]
        )


class Reader:
    """spaCy's English tokenizer, which needs no download, or a whole pipeline with NER."""

    def __init__(self, ner: str = "") -> None:
        import spacy

        try:
            nlp: Any = spacy.load(ner) if ner else spacy.blank("en")
        except (OSError, ValueError) as error:
            raise StandfirstError(
                f"link.ner: cannot load the spaCy pipeline {ner} ({one_line(error)[:80]}): "
                f"install it with `python -m spacy download {ner}`, or name its folder"
            ) from None
        nlp.tokenizer.max_cache_size = 500_000
        self.nlp, self.ner = nlp, bool(ner)
        self._words: dict[int, Word] = {}

    def read(self, text: str, sentences: list[list[int]]) -> Passage:
        text = _NO_WORD.sub(lambda run: " " * len(run[0]), text)
        doc = self.nlp(text) if self.ner else self.nlp.tokenizer(text)
        table = doc.to_array(["ORTH", "IDX", "IS_SPACE"])
        table = table[table[:, 2] == 0]
        known, starts = self._words, table[:, 1].astype(np.int64)
        words = [known.get(orth) or self._learn(orth) for orth in table[:, 0].tolist()]
        sentence = np.searchsorted([start for start, _ in sentences], starts, side="right") - 1
        names = _names(doc, starts) if self.ner else None
        return Passage(words, starts.tolist(), sentence.tolist(), names)

    def _learn(self, orth: int) -> Word:
        text = self.nlp.vocab.strings[orth]
        key = fold(text) or ("" if text in _JOINERS else "|")
        capital, upper = text != text.lower(), text.isupper()
        word = self._words[orth] = Word(text, key, singular(key), capital, upper, is_common(key))
        return word


def _names(doc: Any, starts: NDArray[np.int64]) -> dict[int, int]:
    """Number the names that a NER model found, and return each of their words' number."""
    spans = [(name.start_char, name.end_char) for name in doc.ents if name.label_ not in _NOT_NAMES]
    ranges = starts.searchsorted(spans).tolist()
    return {
        word: number for number, (start, end) in enumerate(ranges) for word in range(start, end)
    }
