"""The picker: on editors' real choices, and on constructed stories."""

import json
import random
from collections import defaultdict
from pathlib import Path

import numpy as np
from constructed import DLIB, write_articles, write_captions
from measure import assignments, standfirst

IMAGE_FIELDS = "images", "gold_images"
SHORT = assignments(["decode.max_length=4"])  # Only the picks are scored.


def sites(data: Path, scratch: Path, ship: bool = False):
    """Score each site, left out in turn: with no labels, and then cross-validated on its own.

    With `ship`, the picker that the package ships is then fitted to all of them.
    """
    from standfirst.model.metrics.statistics import interval, mean
    from standfirst.model.picker.fitting import cross_validated
    from standfirst.model.picker.weights import SHIPPED

    by_site, teacher = _choices_by_site(data, scratch)
    real = sorted(by_site.keys() - {"stories"})
    results = {}
    for site in real:
        others = {name: choices for name, choices in by_site.items() if name != site}
        results[site] = cross_validated(by_site[site], _general(others, teacher))
    if ship:
        _general(by_site, teacher).save(SHIPPED)
    figures = {}
    for name in "fitted", "fixed", "first", "title", "chance":
        pooled = np.concatenate([results[site][name] for site in real])
        figures[name] = {"pooled": mean(pooled), "interval": interval(pooled)}
        figures[name] |= {site: mean(results[site][name]) for site in real}
    return figures


def _choices_by_site(data: Path, scratch: Path):
    """Return the sites' choices, and those of 120 stories in which one image alone belongs."""
    from standfirst.data.store.work_folder import WorkFolder
    from standfirst.pick import editors_choices, unfitted_picker
    from standfirst.workspace import Workspace

    rows = _stories(data, "train", 120, random.Random(0), pool=120)
    rows = [row | {"id": f"stories/{number}"} for number, row in enumerate(rows)]
    for posts in sorted(data.glob("sites/*/posts.jsonl")):
        for row in map(json.loads, posts.open()):
            paths = {key: [str(posts.parent / name) for name in row[key]] for key in IMAGE_FIELDS}
            rows.append(row | paths | {"id": f"{posts.parent.name}/{row['id']}", "summary": ""})
    corpus = _write(scratch / "sites.jsonl", (row | {"split": "train"} for row in rows))
    pipeline = Workspace(WorkFolder.open(scratch / "work", str(corpus))).model_pipeline()
    pipeline.run("ingest")
    upstream, choices = editors_choices(pipeline)
    by_site = defaultdict(list)
    for choice in choices:
        by_site[choice.sample.article.id.partition("/")[0]].append(choice)
    return by_site, unfitted_picker(upstream).teacher


def _general(by_site, teacher: str):
    """Fit the signals on which the sites agree, with each site counting the same.

    Only the stories teach `clear_match`. No post has a scorer or a gallery, so those two weights
    are set by hand: the scorer's as the title's, and a face named in the title above being first.
    """
    from standfirst.model.picker.fitting import Fitter, Spreads
    from standfirst.model.picker.signals import SPREADS
    from standfirst.model.picker.weights import LinearPicker

    nothing, real = LinearPicker({}), by_site.keys() - {"stories"}
    # Each site's posts are repeated to about 160, four times their due, so the spreads are halved.
    even = [c for site in sorted(real) for c in by_site[site] * round(160 / len(by_site[site]))]
    spreads = {name: SPREADS[name] / 2 for name in ("first", "title", "upright", "caption")}
    prior = Spreads(spreads, look=0.25, favours_main_axes=False)
    fitted = Fitter(even, nothing, [prior], look_axes=160).fit()
    stories = Fitter(by_site["stories"], nothing, [Spreads({"clear_match": 0.2}, look=0)]).fit()
    weights = fitted.weights | {"clear_match": stories.weights["clear_match"]}
    weights |= {"scorer": weights["title"], "seen": 2.5}
    look = np.array(fitted.look)
    rounded = {name: round(weight, 3) for name, weight in weights.items()}
    return LinearPicker(rounded, look.round(3).tolist(), teacher)


def _stories(data: Path, split: str, count: int, rng: random.Random, pool: int | None = None):
    """Make stories whose title and lead are captions of one of their photos."""
    photos, rows = _captioned(data / f"flickr8k/captions_{split}.json")[:pool], []
    for path, captions in photos[:count]:
        others = rng.sample([photo for photo in photos if photo[0] != path], rng.randint(2, 5))
        title, *sentences = rng.sample(captions, 3) + [rng.choice(texts) for _, texts in others]
        images = [path, *(other for other, _ in others)]
        row = {"title": title, "text": "\n".join(sentences), "split": split}
        rows.append(row | {"images": rng.sample(images, len(images)), "gold_images": [path]})
    return rows


def stories(data: Path, scratch: Path):
    """Score the picker with no checkpoint, on stories of the test photos."""
    given, figures = ("--work", scratch / "work", "--recipe", "small", *SHORT, "--json"), {}
    rng = random.Random(0)
    rows = _stories(data, "train", 500, rng) + _stories(data, "test", 200, rng)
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
    """Train EGMS with and without the join, where only a face or a sign tells the right photo."""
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
    for name, by_setting in hits.items():
        joined, unjoined = np.array(by_setting["true"]), np.array(by_setting["false"])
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
    others = {name: scores["ip"] for name, scores in report["baselines"].items() if "ip" in scores}
    return {"ip": report["ip"], "interval": report["intervals"]["ip"], **others, **report["picker"]}


def _write(path: Path, rows) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
