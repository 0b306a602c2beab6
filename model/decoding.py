"""The limits of a search: the user's settings, and where those are `auto`, the model's own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from standfirst.model.editing.editor import Editor

T = TypeVar("T")

# For a model that states none. They are those of BART for CNN/DailyMail, and of EGMS.
_FALLBACKS: dict[str, Any] = {"max_length": 142, "length_penalty": 2.0, "no_repeat_ngram_size": 3}
_SHORTEST_DRAFT = 56  # tokens: three sentences or so, to choose from
_SPARE_TOKENS = 8
_DRAFT_NGRAM = 5  # Shorter ones make BART misspell a name of several tokens when it recurs.


@dataclass(frozen=True)
class Limits:
    """Lengths are in tokens."""

    min_length: int
    max_length: int
    length_penalty: float
    no_repeat_ngram: int
    follows_article: bool  # whether a short article lowers the minimum

    @classmethod
    def of(cls, editor: Editor, generation: Mapping[str, Any]) -> "Limits":
        """`generation` has the model's own settings, under transformers' names."""
        settings = editor.settings
        stated = {name: value for name, value in generation.items() if value is not None}
        model = _FALLBACKS | stated
        shortest = stated.get("min_new_tokens", stated.get("min_length", 0))
        longest = stated.get("max_new_tokens", model["max_length"])
        ngram = model["no_repeat_ngram_size"]
        if asked := settings.word_range():
            enough = max(_SHORTEST_DRAFT, asked.most)  # Several drafts and the article fill it.
            longest, ngram = enough + _SPARE_TOKENS, ngram and _DRAFT_NGRAM
            shortest = min(shortest, enough)
        return cls(
            _or_else(settings.min_length, shortest),
            _or_else(settings.max_length, longest),
            _or_else(settings.length_penalty, model["length_penalty"]),
            _or_else(settings.no_repeat_ngram, ngram),
            follows_article=editor.enabled or settings.min_length == "auto",
        )

    def min_length_for(self, article_tokens: int) -> int:
        """Forced to outlast a short article, a model makes things up."""
        if self.follows_article:
            return min(self.min_length, article_tokens // 3)
        return self.min_length


def _or_else(setting: T | str, automatic: T) -> T:
    return automatic if isinstance(setting, str) else setting
