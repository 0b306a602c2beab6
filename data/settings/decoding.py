"""How a summary is written."""

import re
from typing import Annotated, Literal, NamedTuple

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from standfirst.data.settings.section import Precision, Section

MOST_WORDS = 500


class WordRange(NamedTuple):
    least: int
    most: int


class DecodeSettings(Section):
    words: str = ""
    languages: str = "en"
    edit: bool | Literal["auto"] = "auto"
    beams: PositiveInt | Literal["auto"] = "auto"
    min_length: NonNegativeInt | Literal["auto"] = "auto"
    max_length: Annotated[int, Field(ge=4)] | Literal["auto"] = "auto"
    length_penalty: float | Literal["auto"] = "auto"
    no_repeat_ngram: NonNegativeInt | Literal["auto"] = "auto"
    batch_size: PositiveInt | Literal["auto"] = "auto"
    precision: Precision = "auto"

    @field_validator("words")
    @classmethod
    def _check_words(cls, words: str) -> str:
        if not words:
            return words
        found = re.fullmatch(r"\s*([0-9]{1,9})\s*[-–]\s*([0-9]{1,9})\s*", words)
        if not found:
            raise ValueError("give the fewest and the most words as MIN-MAX, such as 25-30")
        least, most = map(int, found.groups())
        if least > most or not 1 <= most <= MOST_WORDS:
            raise ValueError(f"MAX must be from 1 to {MOST_WORDS}, and no less than MIN")
        return f"{least}-{most}"

    @field_validator("languages")
    @classmethod
    def _check_languages(cls, languages: str) -> str:
        codes = languages.lower().replace(",", " ").split()
        if codes != ["any"] and not (codes and all(re.fullmatch("[a-z]{2}", c) for c in codes)):
            raise ValueError("give two-letter ISO 639-1 codes, such as en,de, or the word any")
        return ",".join(codes)

    def word_range(self) -> WordRange | None:
        """Return the length that was asked for, if any."""
        return WordRange(*map(int, self.words.split("-"))) if self.words else None
