"""What `caption`, `summarize` and `eval` share, so that they cannot give different captions."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from standfirst.data.images import StoredImage
from standfirst.data.progress import progress
from standfirst.data.samples import Shards
from standfirst.model.checkpoint import Checkpoint
from standfirst.pipeline.plan import Plan
from standfirst.pipeline.stage import batched

if TYPE_CHECKING:
    from standfirst.model.m4c.captioner import M4CCaptioner

_BATCH = 64


def regions_encoder(plan: Plan) -> dict[str, Any]:
    """What a captioner's features depend on. Precision and the teacher may change freely."""
    names = "regions.engine", "regions.weights", "vision.model", "vision.grid"
    settings = plan.stores["regions"].settings if "regions" in plan.stores else {}
    return {name: value for name, value in settings.items() if name in names}


def caption_shards(plan: Plan, checkpoint: Checkpoint) -> Shards:
    """Run what the captioner reads, refusing another encoder's features before they cost time."""
    checkpoint.check_encoder({"regions.engine": plan.recipe.regions.engine})
    if "vision" in plan.needs("regions") and (job := plan.job("vision")):
        checkpoint.check_encoder(job.store.settings)
    plan.run("regions")
    checkpoint.check_encoder(regions_encoder(plan))
    return plan.shards()


def load_writer(checkpoint: Checkpoint) -> "M4CCaptioner":
    from standfirst.model.m4c.captioner import M4CCaptioner

    return M4CCaptioner.load(checkpoint)


def captions(
    writer: "M4CCaptioner", shards: Shards, keys: Iterable[str]
) -> Iterator[tuple[str, str]]:
    """Each image's key with its caption, less the images that could not be decoded."""
    distinct = dict.fromkeys(keys)
    with progress("caption", len(distinct), "images") as bar:
        for batch in batched(iter(distinct), _BATCH):
            samples = [shards.image_sample(StoredImage("", key, None, None)) for key in batch]
            if usable := [sample for sample in samples if sample.regions]:
                written = writer([writer.prepare(sample) for sample in usable])
                yield from zip((sample.image.key for sample in usable), written, strict=True)
            bar.update(len(batch))
