"""Typical inputs, on which a network is quantised: the sample corpus, and its text drawn as images.

They are the same on every machine and for every corpus, so a row never depends on other rows.
"""

import json
import random
from importlib.resources import files
from itertools import cycle, islice

from PIL import Image, ImageDraw, ImageFont, ImageStat

_SAMPLE = files("standfirst.data") / "sample"
_FONT_SIZES = 6, 7, 8, 10, 14, 24, 40  # from barely legible to a headline
_SCREEN_COLOURS = "white", "white", "whitesmoke", "black"
_SHAPE_COLOURS = "lightgray", "steelblue", "seagreen", "tomato"
_PAGE_COLOURS = "white", "black", "orange"


def sample_photos() -> list[Image.Image]:
    paths = sorted((_SAMPLE / "images").iterdir(), key=lambda path: path.name)
    return [Image.open(str(path)).convert("RGB") for path in paths]


def sample_sentences() -> list[str]:
    """List each article's title, and the opening of its text at one of several lengths."""
    lines = (_SAMPLE / "articles.jsonl").read_text("utf-8").splitlines()
    sentences = []
    for article, words in zip(map(json.loads, lines), cycle([1, 15, 30, 70])):
        sentences += [article["title"], " ".join(article["text"].split()[:words])]
    return sentences


def screens(count: int) -> list[Image.Image]:
    """Draw pages with print, bars and rules, from nearly empty to full, as screenshots are."""
    chance, sentences, pages = random.Random(0), sample_sentences(), []
    for number in range(count):
        page = Image.new("RGB", (480, 320), chance.choice(_SCREEN_COLOURS))
        for _ in range(number % 4 * 4):
            left, top = chance.randrange(440), chance.randrange(300)
            width, height = chance.choice([(1, 300), (400, 1), (20, 150), (120, 24)])
            colour = chance.choice(_SHAPE_COLOURS)
            ImageDraw.Draw(page).rectangle((left, top, left + width, top + height), colour)
        text = "\n\n".join(chance.sample(sentences, chance.choice([1, 4, 16])))
        _write(page, text, chance.choice(_FONT_SIZES))
        pages.append(page.resize((384, chance.choice([96, 256]))))
    return pages


def text_lines(count: int) -> list[Image.Image]:
    """Draw single lines in many sizes, on photos and on plain colours."""
    choose = random.Random(0).choice
    photos, lines = sample_photos(), []
    for number, sentence in enumerate(islice(cycle(sample_sentences()), count)):
        size = choose(_FONT_SIZES)
        shape = size * 10, size * 3 // 2
        if number % 2:
            line = choose(photos).resize(shape)
        else:
            line = Image.new("RGB", shape, choose(_PAGE_COLOURS))
        text = sentence[: choose([4, 10, 30])]
        _write(line, choose([text, text, text.upper()]), size)
        lines.append(line)
    return lines


def _write(image: Image.Image, text: str, size: int) -> None:
    (brightness,) = ImageStat.Stat(image.convert("L")).mean
    ink = "black" if brightness > 110 else "white"
    ImageDraw.Draw(image).text((1, 0), text, ink, ImageFont.load_default(size))
