"""Reading signs and faces, and the captioner."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from standfirst.data.settings.section import PathOrName, Section, Share


class OcrSettings(Section):
    engine: Literal["rapidocr", "easyocr"] = "rapidocr"
    enlarge: Annotated[float, Field(ge=1)] = 4
    languages: str = "en"
    weights: PathOrName = ""


class FaceSettings(Section):
    engine: Literal["insightface", "dlib"] = "insightface"
    weights: PathOrName = ""
    max_distance: PositiveFloat | Literal["auto"] = "auto"
    margin: PositiveFloat = 0.05


class CaptionSettings(Section):
    pretrained: PathOrName = "HuggingFaceTB/SmolVLM-500M-Instruct"
    max_characters: Annotated[int, Field(ge=40, le=1000)] = 125
    beams: Annotated[int, Field(ge=1, le=8)] = 3
    pretrained_precision: Literal["auto", "fp32", "bf16", "int8"] = "auto"
    model: Literal["m4c+st", "m4c", "lora"] = "m4c+st"  # what `train` trains
    lora_rank: PositiveInt = 16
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
    batch_size: PositiveInt | Literal["auto"] = "auto"
    learning_rate: PositiveFloat = 2e-4
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    clip: NonNegativeFloat = 0.25

    @property
    def examples_a_step(self) -> int:
        if self.batch_size != "auto":
            return self.batch_size
        return 8 if self.model == "lora" else 64  # images with all their captions, or captions

    def of_training(self) -> dict[str, Any]:
        """Return the settings that shape a training run, and so tell it from other runs."""
        settings = self.model_dump() | {"batch_size": self.examples_a_step}
        if self.model == "lora":
            names = "model", "lora_rank", "steps", "epochs", "batch_size", "learning_rate", "clip"
            return {name: settings[name] for name in names}
        unused = {"pretrained", "max_characters", "beams", "pretrained_precision", "lora_rank"}
        if self.loss == "per-step":  # Runs that were begun before it was a setting still resume.
            unused.add("loss")
        return {name: value for name, value in settings.items() if name not in unused}
