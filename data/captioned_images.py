"""The captioned images of a corpus, by split."""

from dataclasses import dataclass

from standfirst.data.corpus import Corpus
from standfirst.data.records import SPLITS


@dataclass(frozen=True, slots=True)
class CaptionedImage:
    key: str
    name: str
    captions: list[str]


def captioned_images(corpus: Corpus, cap: int) -> dict[str, list[CaptionedImage]]:
    """List each split's images once, with all their captions.

    News reuses photos: one that is in several splits counts only in the earliest, so that no score
    is of a photo that was trained on.
    """
    splits: dict[str, dict[str, CaptionedImage]] = {split: {} for split in SPLITS}
    for row in corpus.read("split", "image_keys", "images", "captions", "more_captions"):
        images = splits[row.pop("split")]
        for key, name, first, more in list(zip(*row.values(), strict=True))[:cap]:
            for caption in filter(None, [first, *more]):
                images.setdefault(key, CaptionedImage(key, name, [])).captions.append(caption)
    seen, distinct = set[str](), {}
    for split, images in splits.items():
        distinct[split] = [image for key, image in images.items() if key not in seen]
        seen.update(images)
    return distinct
