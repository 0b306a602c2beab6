"""What the captioner asks of a vision-language model."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from PIL import Image

from standfirst.model.alt_text.decoding import Rule
from standfirst.model.alt_text.vocabulary import Vocabulary

Seen = TypeVar("Seen")  # an image, as the model keeps it between questions


class Describer(Protocol[Seen]):
    takes_questions: bool
    vocabulary: Vocabulary

    @property
    def batch_size(self) -> int:
        """The most images to ask about at once."""

    def shrunk(self, image: Image.Image) -> Image.Image:
        """Shrink a large image, so that a batch's memory does not depend on its files."""

    def see(self, images: Sequence[Image.Image]) -> list[Seen]:
        """Do the work on each image that all questions share."""

    def prompt(self, question: str) -> str:
        """Return the text that the model's answer follows."""

    def next_word(
        self, images: Sequence[Seen], text: str, words: Sequence[str]
    ) -> list[dict[str, float]]:
        """Return, for each image, the probability that each word's first token follows the text."""

    def answers(
        self,
        images: Sequence[Seen],
        prompts: Sequence[str],
        starts: Sequence[str],
        rule: Rule,
        beams: int,
        most_tokens: int,
        tuned: bool = False,
    ) -> list[str]:
        """Write each image's answer, which begins with its start and keeps the rule.

        If the model has an adapter, it acts only where `tuned` is set.
        """
