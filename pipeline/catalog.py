"""The stages that exist: the built-in ones, and those of installed packages."""

from functools import cache
from importlib.metadata import entry_points

from standfirst.data.errors import StandfirstError, one_line
from standfirst.pipeline.stage import Stage
from standfirst.pipeline.stages.faces import Faces, GalleryFaces
from standfirst.pipeline.stages.graph import GraphStage
from standfirst.pipeline.stages.ingest import Ingest
from standfirst.pipeline.stages.link import ImageLink, Link
from standfirst.pipeline.stages.ocr import Ocr
from standfirst.pipeline.stages.regions import Regions
from standfirst.pipeline.stages.sizes import Sizes
from standfirst.pipeline.stages.teacher import Teacher
from standfirst.pipeline.stages.vision import Vision

BUILT_IN: list[type[Stage]] = [
    Ingest,
    GraphStage,
    Link,
    Vision,
    Teacher,
    Sizes,
    Ocr,
    GalleryFaces,
    Faces,
    Regions,
    ImageLink,
]


@cache
def installed_stages() -> list[type[Stage]]:
    """List the built-in stages, and then those in the entry-point group `standfirst.stages`."""
    stages = list(BUILT_IN)
    for entry in sorted(entry_points(group="standfirst.stages"), key=lambda entry: entry.name):
        try:
            stage = entry.load()
            if not (isinstance(stage, type) and issubclass(stage, Stage)):
                raise TypeError("it is not a subclass of Stage")
            if not stage.name.isidentifier() or stage.name in (other.name for other in stages):
                raise ValueError(f"its name, {stage.name}, is taken or is not one word")
        except Exception as error:  # Another package's import can raise anything.
            raise StandfirstError(
                f"cannot use the stage {entry.value} ({one_line(error)}): mend or uninstall it"
            ) from None
        stages.append(stage)
    return stages
