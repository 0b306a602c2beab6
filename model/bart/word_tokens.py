"""Tokenising by remembered words, several times as fast as tokenising each text anew."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

_MOST_WORDS = 300_000  # about 60 MB


class WordTokens:
    """BART's tokens never span a space, so a text's are those of its words, one after another."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer  # a tokenizers.Tokenizer
        self._first: dict[str, tuple[int, ...]] = {}
        self._later: dict[str, tuple[int, ...]] = {}  # after a space

    def __call__(self, texts: Sequence[str]) -> list[list[int]]:
        """Tokenise each text. Any white space counts as one space."""
        split = [text.split() for text in texts]
        first = self._learn(self._first, {word for words in split for word in words[:1]}, "")
        later = self._learn(self._later, set(chain.from_iterable(split)), " ").__getitem__
        tokens: list[list[int]] = []
        for words in split:
            opening = first[words[0]] if words else ()
            tokens.append([*opening, *chain.from_iterable(map(later, words[1:]))])
        return tokens

    def _learn(
        self, known: dict[str, tuple[int, ...]], words: set[str], before: str
    ) -> dict[str, tuple[int, ...]]:
        if len(known) > _MOST_WORDS:
            known.clear()
        new = list(words.difference(known))
        encoded = self._tokenizer.encode_batch_fast(
            [before + w for w in new], add_special_tokens=False
        )
        known.update(zip(new, (tuple(encoding.ids) for encoding in encoded), strict=True))
        return known
