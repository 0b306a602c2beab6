"""Which captions train and validate any captioner, and the steps in which corpora are mixed."""

import math
from collections.abc import Callable, Sequence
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
# A pretrained model learns a style in few steps, and each costs a hundred of M4C's.
_LORA_VALIDATION, _LORA_VALIDATIONS, _LORA_EPOCHS, _LORA_STEPS = 160, 3, 3, 90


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
    def of(
        cls,
        corpora: Sequence[Shards],
        ratios: Sequence[float],
        settings: CaptionSettings,
        usable: Callable[[str, str], object] = lambda caption, image_name: True,
    ) -> "CaptionData":
        """Gather the corpora's captions, less those that are not `usable`."""
        splits = list(map(require_captions, corpora))
        inputs: dict[tuple[int, str], str] = {}
        for number, (shards, images) in enumerate(zip(corpora, splits, strict=True)):
            for image in images["train"] + images["validation"]:
                seen = image.key if settings.model == "lora" else _m4c_input(shards, image.key)
                if seen:
                    inputs[number, image.key] = seen

        def pairs(number: int, split: str) -> list[Pair]:
            """List a split's pairs by their content, so that the files' order does not matter."""
            images = [image for image in splits[number][split] if (number, image.key) in inputs]
            return sorted(
                (number, image.key, text)
                for image in images
                for text in image.captions
                if usable(text, image.name)
            )

        train = [pair for number in range(len(corpora)) for pair in pairs(number, "train")]
        main = [pair for pair in train if pair[0] == 0]
        validation = pairs(0, "validation") or main[: len(main) // 10 + 1]
        most = _LORA_VALIDATION if settings.model == "lora" else _MOST_VALIDATION
        validation = validation[:most]
        held = {key for _, key, _ in validation} | {image.key for image in splits[0]["test"]}
        train = [pair for pair in train if pair[1] not in held]
        if not train or not validation:
            raise StandfirstError(
                "too few images have a caption and could be decoded: see `standfirst failed`"
            )
        identity = digest(train, validation, sorted(inputs.values()), list(ratios))
        return cls(corpora, ratios, train, validation, identity)

    def steps(self, settings: CaptionSettings, seed: int) -> list[Step]:
        """Plan M4C's schedule: a twelfth of warm-up, and the rate cut tenfold in the last two.

        Each corpus is drawn in its ratio, and is shuffled anew whenever it runs out.
        """
        rng = np.random.default_rng(seed)
        owners = np.array([pair[0] for pair in self.train])
        pools = [np.flatnonzero(owners == number) for number in range(len(self.corpora))]
        shares = np.where([len(pool) > 0 for pool in pools], self.ratios, 0.0)
        size = min(settings.examples_a_step, len(self.train))
        count = _step_count(settings, math.ceil(len(self.train) / size))
        draws = rng.choice(len(pools), count * size, p=shares / shares.sum())
        order = np.zeros_like(draws)
        for number in np.unique(draws):
            wanted = int((draws == number).sum())
            pool = pools[number]
            passes = [rng.permutation(pool) for _ in range(wanted // len(pool) + 1)]
            order[draws == number] = np.concatenate(passes)[:wanted]
        validations = _LORA_VALIDATIONS if settings.model == "lora" else 12
        steps, between = [], max(20, math.ceil(count / validations))
        for number, batch in enumerate(order.reshape(count, size), 1):
            twelfths = 12 * number / count
            cuts = sum(twelfths > start for start in (10, 11))
            rate = min(1, twelfths) * 0.1**cuts
            steps.append(Step("tuning", batch, rate, number % between == 0 or number == count))
        return steps


def _m4c_input(shards: Shards, image: str) -> str | None:
    """Hash what M4C reads of an image; None if the image could not be decoded."""
    leading = shards.detections.leading(image)
    key = regions_key(image, leading)
    return digest(key, [found.text for found in leading]) if key in shards.regions else None


def _step_count(settings: CaptionSettings, an_epoch: int) -> int:
    if settings.epochs != "auto":
        return settings.epochs * an_epoch
    if settings.steps != "auto":
        return settings.steps
    if settings.model == "lora":
        return min(_LORA_EPOCHS * an_epoch, _LORA_STEPS)
    return min(max(_EPOCHS * an_epoch, _FEWEST_STEPS), _MOST_EPOCHS * an_epoch, _MOST_STEPS)
