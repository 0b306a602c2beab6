"""The demo's corpus of captions: the sample's photos, with signs drawn on them."""

import json
import random
import re
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from standfirst.data.store.atomic import atomic, write_text

_SUBJECTS = {
    "cat": "a tabby cat",
    "coffee": "a cup of coffee",
    "rocket": "a rocket on its pad",
    "brick": "a brick wall",
}
_SPLITS = ["train"] * 12 + ["validation"] * 2 + ["test"]


def write_signs(sample: Path, folder: Path) -> Path:
    """Write the corpus. No word is on two signs, so a test photo's must be read, not recalled."""
    text, rng = (sample / "articles.jsonl").read_text(encoding="utf-8"), random.Random(0)
    words = sorted(set(re.findall(r" ([a-z]{5,7}) ", text)))
    rng.shuffle(words)
    font, lines = ImageFont.load_default(30), []
    for photo, subject in _SUBJECTS.items():
        for number, split in enumerate(_SPLITS):
            image = Image.open(sample / f"images/{photo}.jpg").convert("RGB")
            name, word = f"{photo}-{number}.jpg", words.pop().upper()
            draw = ImageDraw.Draw(image)
            corner = rng.randint(15, image.width - 170), rng.randint(15, image.height - 60)
            left, top, right, bottom = draw.textbbox(corner, word, font)
            draw.rounded_rectangle((left - 10, top - 10, right + 10, bottom + 10), 5, "white")
            draw.text(corner, word, "black", font)
            with atomic(folder / name) as temporary:
                image.save(temporary, "JPEG", quality=90)
            caption = f"{subject}, and a sign that says {word}."
            lines.append(json.dumps({"images": [name], "captions": [caption], "split": split}))
    write_text(folder / "captions.jsonl", "\n".join(lines) + "\n")
    return folder / "captions.jsonl"
