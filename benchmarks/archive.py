"""The archive job, `summarize --work --output`: against its peers, as it grows, and killed."""

import csv
import json
import random
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import median

import alt_speed
import images
import summaries
from commands import tiny_recipe
from measure import measure, side_by_side, standfirst

sys.path.append(str(Path(__file__).parents[1] / "tests"))
_IMAGE_FIELDS = "images", "gold_images"


def race(data: Path, scratch: Path, rounds: int, posts: int = 100):
    """Race on real posts against the best peer of each part, run one after another.

    The peers' script is spared the titles and the pick: it is told which images we picked.
    """
    corpus, photos = _real_posts(data, scratch, posts)
    calibration = sorted((data / "flickr8k/images").iterdir())[:32]
    measure(sys.executable, images.PEER, "prepare", images.SIGLIP, scratch, *calibration)
    summarize = summaries.peer_command(corpus, scratch)
    embed = sys.executable, images.PEER, "embed", scratch / "int8.blob", scratch / "int8.npy"
    listing, reruns, parts = scratch / "picks.txt", [], {}

    def ours(folder):
        job = "summarize", corpus, "--work", folder, "--json"
        first = standfirst(*job)
        reruns.extend(standfirst(*job).seconds for _ in range(3))
        picks = {row["image"]: row["caption"] for row in first.rows() if row["image"]}
        written = [path for path, caption in picks.items() if caption != photos[path]]
        listing.write_text("".join(f"{path}\n" for path in written))
        return first

    def script(_):
        parts["summaries"] = measure(*summarize)
        parts["embeddings"] = measure(*embed, *photos)
        parts["alt_text"] = measure(*alt_speed.fastest_peer_command(listing))
        seconds = sum(part.seconds for part in parts.values())
        return replace(max(parts.values(), key=lambda part: part.peak_mb), seconds=seconds)

    figures, _ = side_by_side(rounds, ours=ours, script=script)
    return figures | {
        "script_seconds": {name: round(part.seconds, 1) for name, part in parts.items()},
        "images": len(photos),
        "captioned": len(listing.read_text().splitlines()),
        "with_nothing_new": round(median(reruns), 2),
    }


def _real_posts(data: Path, scratch: Path, posts: int):
    """Write a corpus of posts drawn from all sites. Return it, and each image's alt text."""
    rows = [
        row | {key: [str(path.parent / name) for name in row[key]] for key in _IMAGE_FIELDS}
        for path in sorted(data.glob("sites/*/posts.jsonl"))
        for row in map(json.loads, path.open())
    ]
    rows = random.Random(0).sample(rows, posts)
    (scratch / "posts.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    photos = {
        path: alt for row in rows for path, alt in zip(row["images"], row["captions"], strict=True)
    }
    return scratch / "posts.jsonl", photos


def scale(data: Path, scratch: Path, sizes=(5_000, 50_000)):
    """On tiny models. Each post has 300 words of real news, and one image with alt text."""
    recipe, figures = tiny_recipe(scratch), {}
    for posts in sizes:
        site = _write_site(data, scratch / f"site-{posts}", posts)
        job = _job(site, scratch / f"work-{posts}", "--recipe", recipe)
        figures[posts] = {"first": standfirst(*job).figures(), "again": standfirst(*job).figures()}
    return figures


def kills(data: Path, scratch: Path, posts=160, longest=60.0, options=("--words", "25-30")):
    """Ten kills at random moments. A kill's cost is the time since the last shard was committed."""
    job = _job(_write_site(data, scratch / "site", posts), scratch / "work", *options)
    command, rng, costs = [sys.executable, "-m", "standfirst", *map(str, job)], random.Random(0), []
    for _ in range(10):
        started = time.time()
        with suppress(subprocess.TimeoutExpired):  # `run` then kills it.
            subprocess.run(command, timeout=rng.uniform(0.1, 1) * longest, check=True)
            break
        commits = [path.stat().st_mtime for path in scratch.glob("work/stages/*/*/*.arrow")]
        costs.append(round(time.time() - max([started, *commits]), 1))
    standfirst(*job)
    with (scratch / "work.csv").open(encoding="utf-8-sig", newline="") as file:
        ids = [row["id"] for row in csv.DictReader(file)]
    return {"seconds_lost": costs, "posts": posts, "rows": len(ids), "distinct": len(set(ids))}


def _job(site: Path, work: Path, *options):
    return "summarize", site, "--work", work, "--output", work.with_suffix(".csv"), *options


def _write_site(data: Path, site: Path, posts: int) -> Path:
    from builders import photo

    texts = [json.loads(line)["text"] for line in (data / "news/cnn_train_1000.jsonl").open()]
    for number in range(posts):
        folder = site / "content" / f"{number // 1000}" / f"post-{number}"
        folder.mkdir(parents=True)
        (folder / "photo.jpg").write_bytes(photo(number, size=(160, 120)))
        text = " ".join(texts[number % len(texts)].split()[:300])
        post = f"---\ntitle: Report {number}\n---\n{text}\n\n![A pattern](photo.jpg)\n"
        (folder / "index.md").write_text(post, encoding="utf-8")
    return site
