"""What a model's tokenizer tells about single words."""

from collections.abc import Callable
from functools import lru_cache


class Vocabulary:
    def __init__(self, encode: Callable[[str], list[int]]) -> None:
        """`encode` gives a text's tokens, with no special ones around them."""
        self._encode = encode
        self.is_name = lru_cache(100_000)(self._is_name)

    def tokens(self, word: str) -> list[int]:
        """Return a word's tokens in the middle of a sentence."""
        return self._encode(f"a {word}")[len(self._encode("a")) :]

    def _is_name(self, word: str) -> bool:
        """Tell a name in lower case by its tokens: it has fewer when it has its usual capital."""
        return len(self.tokens(word.capitalize())) < len(self.tokens(word))
