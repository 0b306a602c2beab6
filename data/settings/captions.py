"""Reading signs and faces, and the captioner."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from standfirst.data.settings.section import PathOrName, Section, Share


class OcrSettings(Section):
    engine: Literal["rapidocr", "easyocr"] = "rapidocr"
    enlarge: Annotated[float, Field(ge=1)] = 1.15
    languages: str = "en"
    weights: PathOrName = ""


class FaceSettings(Section):
    engine: Literal["insightface", "dlib"] = "insightface"
    weights: PathOrName = ""
    max_distance: PositiveFloat | Literal["auto"] = "auto"
    margin: PositiveFloat = 0.05


class CaptionSettings(Section):
    pretrained: PathOrName = "HuggingFaceTB/SmolVLM-500M-Instruct"
    model: Literal["m4c+st", "m4c"] = "m4c+st"
    loss: Literal["per-step", "per-caption"] = "per-step"
    layers: PositiveInt = 4
    width: Annotated[int, Field(gt=0, multiple_of=64)] = 768
    special_tokens: PositiveInt = 50
    max_length: Annotated[int, Field(ge=2, le=200)] = 30
    min_count: PositiveInt | Literal["auto"] = "auto"
    copy_names: bool = True
    reading_order: bool = True
    text_noise: Share = 0.5
    steps: PositiveInt | Literal["auto"] = "auto"
    epochs: PositiveInt | Literal["auto"] = "auto"
    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = 2e-4
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    clip: NonNegativeFloat = 0.25
