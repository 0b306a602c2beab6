"""Constructed photos: LFW faces and rendered signs, pasted on Flickr8k photos.

The captions and articles come from templates. No person's name, face or sign word of the test
split occurs in training.
"""

import json
import random
import re
import shutil
from collections import Counter, defaultdict
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

SIDE = 384
DLIB = [
    "faces.engine=dlib",
    f"faces.weights={Path(find_spec('face_recognition_models').origin).with_name('models')}",
]
_FONTS = sorted(Path(matplotlib.get_data_path(), "fonts/ttf").glob("DejaVuS*-Bold.ttf"))
_ENROLLED, _TRAINING_PEOPLE = 3, 4


@dataclass
class Materials:
    backdrops: list[Path]
    faces: dict[str, list[Path]]  # those that are not in the gallery, by name
    words: list[str]


def materials(data: Path, gallery: Path) -> dict[str, Materials]:
    """Gather each split's materials, and write the gallery. Validation has training's people."""
    people = {}
    for folder in sorted((data / "faces/lfw").iterdir()):
        name, photos = folder.name.replace("_", " "), sorted(folder.iterdir())
        (gallery / name).mkdir(parents=True)
        for photo in photos[:_ENROLLED]:
            shutil.copyfile(photo, gallery / name / photo.name)
        people[name] = photos[_ENROLLED:]
    trained = dict(list(people.items())[:_TRAINING_PEOPLE])
    news = (data / "news/cnn_train_1000.jsonl").read_text()
    common = Counter(re.findall(r" ([a-z]{5,8}) ", news)).most_common(1500)
    taken = {"stands", "beside", "poses", "reads", "photo", "people", "there", "outside"}
    words = [word.upper() for word, _ in common[100:] if word not in taken]
    random.Random(0).shuffle(words)
    by_split = {
        "train": ("train", trained, words[:1000]),
        "validation": ("val", trained, words[1000:1150]),
        "test": ("test", {n: p for n, p in people.items() if n not in trained}, words[1150:]),
    }
    return {
        split: Materials(_photos(data / f"flickr8k/captions_{file}.json"), faces, vocabulary)
        for split, (file, faces, vocabulary) in by_split.items()
    }


def compose(path: Path, backdrop: Path, face: Path | None, sign: str, rng: random.Random) -> str:
    image = Image.open(backdrop).convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    sign_on_top = rng.random() < 0.5
    if face:
        top = rng.randint(100, 170) if sign_on_top else rng.randint(0, 70)
        image.paste(Image.open(face).resize((200, 200)), (rng.randint(0, SIDE - 200), top))
    if sign:
        draw = ImageDraw.Draw(image)
        font = ImageFont.truetype(rng.choice(_FONTS), rng.randint(22, 27))
        left = rng.randint(10, max(10, SIDE - 10 - int(font.getlength(sign))))
        corner = left, rng.randint(15, 55) if sign_on_top else rng.randint(290, 340)
        paper, ink = rng.choice([("white", "black"), ("navy", "white"), ("gold", "black")])
        box = draw.textbbox(corner, sign, font)
        draw.rectangle([box[0] - 8, box[1] - 8, box[2] + 8, box[3] + 8], paper)
        draw.text(corner, sign, ink, font)
    path.parent.mkdir(exist_ok=True)
    image.save(path, quality=90)
    return f"{path.parent.name}/{path.name}"


def write_captions(data: Path, folder: Path, sizes=(400, 50, 150)) -> Path:
    """Write photos with a face, a sign, both or neither, and three captions each."""
    rows, rng = [], random.Random(0)
    splits = materials(data, folder / "gallery")
    for (split, stock), size in zip(splits.items(), sizes, strict=True):
        for number in range(size):
            name = rng.choice(list(stock.faces)) if rng.random() < 0.7 else None
            sign = " ".join(rng.sample(stock.words, rng.choice([0, 1, 1, 2])))
            face = name and rng.choice(stock.faces[name])
            path = folder / f"images/{split}-{number}.jpg"
            image = compose(path, stock.backdrops[number], face, sign, rng)
            captions = [
                text.format(who=name, what=sign) for text in _TEMPLATES[bool(name), bool(sign)]
            ]
            rows.append(
                {"images": [image], "captions": captions, "split": split, "who": name, "what": sign}
            )
    return _write(folder / "captions.jsonl", rows)


def write_articles(captions: Path, sizes=(600, 40, 200)) -> Path:
    """Write stories with three such photos each. Only a face or a sign tells the right one.

    Only the test split has gold images."""
    photos, rows = list(map(json.loads, captions.read_text().splitlines())), []
    rng = random.Random(0)
    for split, size in zip(["train", "validation", "test"], sizes, strict=True):
        for number in range(size):
            clue, kinds = ("who", "what")[number % 2], defaultdict(list)
            for photo in photos:
                if photo["split"] == split and photo[clue]:
                    kinds[photo[clue]].append(photo["images"][0])
            subject, *others = rng.sample(sorted(kinds), 3)
            images = [rng.choice(kinds[kind]) for kind in (subject, *others)]
            name = subject if clue == "who" else f"The {subject.title()} shop"
            deed, day = rng.choice(_DEEDS), rng.choice(["Monday", "Friday", "Sunday"])
            rows.append(
                {
                    "id": f"{clue}-{split}-{number}",
                    "title": f"{name} {deed}",
                    "text": f"{name} {deed} on {day}. A crowd had gathered. More is expected soon.",
                    "summary": f"On {day}, {name} {deed}.",
                    "images": rng.sample(images, 3),
                    "gold_images": images[:1] if split == "test" else [],
                    "split": split,
                }
            )
    return _write(captions.with_name("articles.jsonl"), rows)


_DEEDS = ["won a prize", "made an offer", "lost a case", "drew complaints", "set a record"]
_TEMPLATES = {
    (True, True): [
        "{who} stands beside a sign that says {what}.",
        "{who} poses near a sign that says {what}.",
        "A photo of {who} and a sign that reads {what}.",
    ],
    (True, False): ["{who} stands outside.", "{who} poses for a photo.", "A photo of {who}."],
    (False, True): [
        "A sign that says {what}.",
        "A sign reads {what}.",
        "There is a sign that says {what}.",
    ],
    (False, False): ["A photo of people outside.", "There are people outside.", "A scene outside."],
}


def _photos(annotations: Path) -> list[Path]:
    images = json.loads(annotations.read_text())["images"]
    return [annotations.with_name("images") / image["file_name"] for image in images]


def _write(path: Path, rows) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
