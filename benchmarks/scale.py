"""Time and memory as the corpus grows."""

import json
import os
import sys
from pathlib import Path
from statistics import median

from measure import measure, standfirst

sys.path.append(str(Path(__file__).parents[1] / "tests"))


def write_release(root: Path, data: Path, articles: int, characters: int | None = None):
    """MSMO's layout, with its images per article; the images are hard links to a few small ones."""
    from builders import photo

    rows = [json.loads(line) for line in (data / "news/cnn_train_1000.jsonl").open()]
    counts = [int(n) for n in (data / "msmo/valid_image_counts.txt").read_text().split()]
    root.mkdir()
    for seed in range(200):
        (root / f"{seed}.photo").write_bytes(photo(seed))
    images = 0
    for number in range(articles):
        part = root / (f"data{number % 20 + 1}" if number % 101 else "valid_data")
        for folder in "article", "img":
            (part / folder).mkdir(parents=True, exist_ok=True)
        row, name = rows[number % len(rows)], f"{number * 2654435761 % 2**32:08x}{number:032x}"
        text, summary = row["text"][:characters], row["summary"][:characters]
        (part / f"article/{name}.txt").write_text(
            f"@title\nReport {number}\n@body\n{text}\n@summary\n{summary}\n"
        )
        for at in range(counts[number % len(counts)]):
            os.link(f"{root}/{images % 200}.photo", f"{part}/img/{name}_{at + 1}.jpg")
            images += 1
    return images


def ingest(data: Path, scratch: Path):
    figures = {}
    for articles in 30_000, 300_000:
        corpus = scratch / str(articles)
        images = write_release(corpus, data, articles)
        command = "run", "ingest", "--corpus", corpus, "--work", scratch / f"work{articles}"
        first = standfirst(*command)
        find = "find", corpus, "-size", "+999G"  # It has to stat each file, and prints none.
        rounds = [(standfirst(*command).seconds, measure(*find).seconds) for _ in range(3)]
        rerun, stat = map(median, zip(*rounds, strict=True))
        figures[articles] = {
            "images": images,
            **first.figures(),
            "rerun_seconds": round(rerun, 1),
            "rerun_over_find": round(rerun / stat, 2),
        }
    return figures


def training_memory(data: Path, scratch: Path):
    """A tiny model, so that the corpus's share shows, for as many steps on each corpus."""
    from builders import save_bart, save_clip

    save_bart(scratch / "bart")
    save_clip(scratch / "clip")
    settings = (
        f"model.text={scratch / 'bart'}",
        f"vision.model={scratch / 'clip'}",
        "train.batch_size=32",
    )
    figures = {}
    for articles in 2_000, 20_000:
        write_release(scratch / str(articles), data, articles, characters=60)
        options = [
            "--work",
            scratch / f"work{articles}",
            *(f"--set={setting}" for setting in settings),
        ]
        standfirst("run", "entities", "features", "--corpus", scratch / str(articles), *options)
        figures[articles] = standfirst(
            "train", *options, f"--set=train.epochs={20_000 // articles}"
        ).figures()
    return figures
