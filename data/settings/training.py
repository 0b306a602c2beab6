"""The summarizer's network, its training and its scoring."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from standfirst.data.settings.section import PathOrName, Section


class ModelSettings(Section):
    text: PathOrName = "facebook/bart-large-cnn"
    lowercase: bool = False
    sentence_marks: bool = False
    calibrate: bool = True
    join: bool = True
    images: Literal["both", "text-image", "entity-image", "none"] = "both"
    tokens: str = ""

    def token_stages(self) -> list[str]:
        """List the further stages whose vectors EGMS reads."""
        return self.tokens.replace(",", " ").split()


class TrainSettings(Section):
    epochs: PositiveInt | Literal["auto"] = "auto"
    matching: NonNegativeFloat = 0.1
    batch_size: PositiveInt | Literal["auto"] = "auto"
    max_tokens: PositiveInt = 4096
    learning_rate: PositiveFloat = 3e-5
    new_learning_rate: PositiveFloat = 1e-3
    warmup_steps: NonNegativeInt = 200
    decay: bool = True
    clip: NonNegativeFloat = 1.0
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    alpha: NonNegativeFloat = 1.0
    gold_share: Annotated[float, Field(ge=0, lt=1)] = 0.5
    temperature: PositiveFloat = 10.0
    kl: Literal["teacher-student", "student-teacher"] = "teacher-student"
    min_subset: PositiveInt = 500
    keep: PositiveInt = 1
    start_competes: bool = True
    save_minutes: PositiveFloat = 30
    activation_checkpointing: bool | Literal["auto"] = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    seed: NonNegativeInt = 0


class EvalSettings(Section):
    rouge: Literal["python", "perl"] = "python"
    split: Literal["train", "validation", "test"] = "test"
