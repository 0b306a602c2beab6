"""The image encoder, the teacher and the captioner's regions."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from standfirst.data.settings.section import PathOrName, Precision, Section


class VisionSettings(Section):
    model: PathOrName = "google/siglip-base-patch16-224"
    grid: NonNegativeInt = 2
    max_images: PositiveInt = 8
    precision: Precision = "auto"


class TeacherSettings(Section):
    model: PathOrName = ""


class RegionSettings(Section):
    engine: Literal["pooled", "faster-rcnn"] = "pooled"
    weights: PathOrName = ""
    side: Annotated[int, Field(ge=32)] = 800
    objects: PositiveInt = 100
