"""How a summary is written."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from standfirst.data.settings.section import Precision, Section


class DecodeSettings(Section):
    beams: PositiveInt = 5
    min_length: NonNegativeInt | Literal["auto"] = "auto"
    max_length: Annotated[int, Field(ge=4)] | Literal["auto"] = "auto"
    length_penalty: float = 2.0
    no_repeat_ngram: NonNegativeInt = 3
    batch_size: PositiveInt | Literal["auto"] = "auto"
    precision: Precision = "auto"
