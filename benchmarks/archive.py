"""The archive job, `summarize --work --output`: its growth with the archive, and kills."""

import csv
import json
import random
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from commands import tiny_recipe
from measure import standfirst

sys.path.append(str(Path(__file__).parents[1] / "tests"))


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
