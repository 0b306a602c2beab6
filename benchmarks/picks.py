"""The picker: on editors' real choices, and on constructed stories."""

import json
import random
from collections import defaultdict
from pathlib import Path

import numpy as np
from constructed import DLIB, write_articles, write_captions
from measure import assignments, standfirst

SHORT = assignments(["decode.max_length=4"])  # Only the picks are scored.


def blog(data: Path, scratch: Path):
    """All posts are in the training split here, so that cross-validation covers them all."""
    rows = [json.loads(line) for line in (data / "blog/posts.jsonl").open()]
    (scratch / "img").symlink_to(data / "blog/img")
    corpus = _write(scratch / "posts.jsonl", (row | {"split": "train"} for row in rows))
    return standfirst("picker", "--corpus", corpus, "--work", scratch / "work", "--json").rows()[0]


def stories(data: Path, scratch: Path):
    """With no checkpoint. A story's title and lead are captions of one of its photos."""
    given, rows, figures = (
        ("--work", scratch / "work", "--recipe", "small", *SHORT, "--json"),
        [],
        {},
    )
    rng = random.Random(0)
    for split, count in ("train", 500), ("test", 200):
        photos = _captioned(data / f"flickr8k/captions_{split}.json")
        for path, captions in photos[:count]:
            others = rng.sample([photo for photo in photos if photo[0] != path], rng.randint(2, 5))
            title, *sentences = rng.sample(captions, 3) + [rng.choice(own) for _, own in others]
            images = [path, *(other for other, _ in others)]
            row = {"title": title, "text": "\n".join(sentences), "split": split}
            rows.append(row | {"images": rng.sample(images, len(images)), "gold_images": [path]})
    for name, first in ("shuffled", None), ("gold_first", 0.85):
        for row in rows if first else []:
            images, (gold,) = row["images"], row["gold_images"]
            images.remove(gold)
            images.insert(0 if rng.random() < first else rng.randint(1, len(images)), gold)
        corpus = _write(scratch / f"{name}.jsonl", rows)
        figures[name] = {
            "fixed": _ips(
                standfirst("eval", "--corpus", corpus, *given, "--set", "pick.fit=false")
            ),
            "fitted": _ips(standfirst("eval", *given)),
            "cross_validated": standfirst("picker", *given).rows()[0]["scores"],
        }
    return figures


def join(data: Path, scratch: Path):
    """EGMS trained with and without the join, where only a face or a sign tells the right photo."""
    from standfirst.model.metrics.statistics import interval, mean, paired_test

    corpus = write_articles(write_captions(data, scratch))
    given = "--corpus", corpus, "--work", scratch / "work", "--gallery", scratch / "gallery"
    given += "--recipe", "small", *assignments([*DLIB, "train.epochs=2"]), *SHORT, "--json"
    hits = defaultdict(lambda: defaultdict(list))
    for joined in "true", "false":
        standfirst("train", *given, "--set", f"model.join={joined}")
        (report,) = standfirst("eval", "--work", scratch / "work", "--json").rows()
        for row in map(json.loads, Path(report["predictions"]).read_text().splitlines()):
            for score in row["scores"].keys() & {"ip", "ip_scorer"}:
                for part in "all", row["id"].split("-")[0]:
                    hits[f"{score}, {part}"][joined].append(100.0 * row["scores"][score])
    figures = {}
    for name, own in hits.items():
        joined, unjoined = np.array(own["true"]), np.array(own["false"])
        figures[name] = {
            "joined": [mean(joined), interval(joined)],
            "unjoined": [mean(unjoined), interval(unjoined)],
            "gain": paired_test(joined, unjoined),
        }
    return figures


def _captioned(annotations: Path):
    coco, captions = json.loads(annotations.read_text()), defaultdict(list)
    for row in coco["annotations"]:
        captions[row["image_id"]].append(row["caption"].strip(" .") + ".")
    folder = annotations.with_name("images")
    return [(str(folder / image["file_name"]), captions[image["id"]]) for image in coco["images"]]


def _ips(run):
    (report,) = run.rows()
    others = {name: own["ip"] for name, own in report["baselines"].items() if "ip" in own}
    return {"ip": report["ip"], "interval": report["intervals"]["ip"], **others, **report["picker"]}


def _write(path: Path, rows) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
