"""What a text model hands to the editor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from standfirst.data.text import split_sentences
from standfirst.model.editing.grammar import capitalized


@dataclass(frozen=True)
class Draft:
    text: str
    cut: bool = False  # whether the limit on tokens ended it, and not the model

    def sentences(self) -> list[str]:
        """Split the draft. Where it was cut, even "the U.S." or "cost 14." may be half of one."""
        sentences = [capitalized(sentence) for sentence in split_sentences(self.text)]
        return sentences[:-1] if self.cut else sentences


@dataclass(frozen=True)
class Reading:
    """What a model makes of a sentence as the start of the article's summary."""

    surprise: float  # the negative log-probability of its first tokens
    stops: list[int] = field(default_factory=list)  # offsets at which it would end the sentence


Reader = Callable[[Sequence[str]], list[Reading]]
