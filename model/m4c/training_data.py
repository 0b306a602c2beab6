"""Which captions train and which validate, and the steps in which corpora are mixed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from standfirst.data.captioned_images import CaptionedImage, captioned_images
from standfirst.data.detections import regions_key
from standfirst.data.errors import StandfirstError
from standfirst.data.samples import Shards
from standfirst.data.settings.captions import CaptionSettings
from standfirst.data.store.keys import digest
from standfirst.model.training.order import Step

Pair = tuple[int, str, str]  # the corpus's number, an image's key, and one caption
_MOST_VALIDATION = 2000  # captions
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS, _MOST_EPOCHS = 12, 600, 12_000, 100


def require_captions(shards: Shards) -> dict[str, list[CaptionedImage]]:
    images = captioned_images(shards.corpus, shards.max_images)
    if len(images["train"]) < 2:
        raise StandfirstError(
            "training needs images with captions in the train split; "
            f"the corpus has {len(images['train'])}"
        )
    return images


@dataclass(frozen=True)
class CaptionData:
    corpora: Sequence[Shards]  # The first is the main one, which alone validates.
    ratios: Sequence[float]
    train: list[Pair]
    validation: list[Pair]
    identity: str  # changes with any caption, image or special token

    @classmethod
    def of(cls, corpora: Sequence[Shards], ratios: Sequence[float]) -> "CaptionData":
        splits, inputs = list(map(require_captions, corpora)), dict[tuple[int, str], str]()
        for number, (shards, images) in enumerate(zip(corpora, splits, strict=True)):
            for image in images["train"] + images["validation"]:
                leading = shards.detections.leading(image.key)
                if (key := regions_key(image.key, leading)) in shards.regions:
                    inputs[number, image.key] = digest(key, [found.text for found in leading])

        def pairs(number: int, split: str) -> list[Pair]:
            """List a split's pairs by their content, so that the files' order does not matter."""
            images = [image for image in splits[number][split] if (number, image.key) in inputs]
            return sorted((number, image.key, text) for image in images for text in image.captions)

        train = [pair for number in range(len(corpora)) for pair in pairs(number, "train")]
        main = [pair for pair in train if pair[0] == 0]
        validation = pairs(0, "validation") or main[: len(main) // 10 + 1]
        validation = validation[:_MOST_VALIDATION]
        held = {key for _, key, _ in validation} | {image.key for image in splits[0]["test"]}
        train = [pair for pair in train if pair[1] not in held]
        if not train or not validation:
            raise StandfirstError("too few captioned images could be decoded: `standfirst failed`")
        identity = digest(train, validation, sorted(inputs.values()), list(ratios))
        return cls(corpora, ratios, train, validation, identity)

    def steps(self, settings: CaptionSettings, seed: int) -> list[Step]:
        """Plan M4C's schedule: a twelfth of warm-up, and the rate cut tenfold in the last two.

        Each corpus is drawn in its ratio, and is shuffled anew whenever it runs out.
        """
        rng, owners = np.random.default_rng(seed), np.array([pair[0] for pair in self.train])
        pools = [np.flatnonzero(owners == number) for number in range(len(self.corpora))]
        shares = np.where([len(pool) > 0 for pool in pools], self.ratios, 0.0)
        size = min(settings.batch_size, len(self.train))
        count = _step_count(settings, math.ceil(len(self.train) / size))
        draws = rng.choice(len(pools), count * size, p=shares / shares.sum())
        order = np.zeros_like(draws)
        for number in np.unique(draws):
            wanted = int((draws == number).sum())
            pool = pools[number]
            passes = [rng.permutation(pool) for _ in range(wanted // len(pool) + 1)]
            order[draws == number] = np.concatenate(passes)[:wanted]
        steps, between = [], max(20, math.ceil(count / 12))
        for number, batch in enumerate(order.reshape(count, size), 1):
            twelfths = 12 * number / count
            rate = min(1, twelfths) * 0.1 ** ((twelfths > 10) + (twelfths > 11))
            steps.append(Step("tuning", batch, rate, number % between == 0 or number == count))
        return steps


def _step_count(settings: CaptionSettings, an_epoch: int) -> int:
    if settings.epochs != "auto":
        return settings.epochs * an_epoch
    if settings.steps != "auto":
        return settings.steps
    return min(max(_EPOCHS * an_epoch, _FEWEST_STEPS), _MOST_EPOCHS * an_epoch, _MOST_STEPS)
