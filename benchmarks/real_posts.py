"""Training on real posts: what tuning gains on one blog, and EGMS against its ablations."""

import hashlib
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
from measure import assignments, standfirst

from standfirst.data.text import split_sentences
from standfirst.evaluate.comparison import paired_tests, read_predictions
from standfirst.model.metrics.statistics import column, interval, mean
from standfirst.model.metrics.summaries import opening, with_scores

BLOG = ["blog/posts.jsonl"]
ALL_SITES = [*BLOG, "sites/*/posts.jsonl"]
BLOG_WORDS = 40, 55  # about the middle half of the blog's descriptions

# What makes fifteen training runs affordable on a CPU.
FOLDS, VALIDATION_POSTS, WINDOW_WORDS, OPENING_WORDS = 3, 8, 70, 40
CUT_DOWN = [
    "train.epochs=1",
    "train.batch_size=8",
    "train.learning_rate=1e-4",
    "train.start_competes=false",
    "decode.edit=false",
    "decode.beams=1",
    "decode.max_length=64",
]
SCORES = "rouge1", "rouge2", "rougeLsum", "ip", "ip_scorer"


def tuning(data: Path, scratch: Path):
    """Tune `default` on the blog, and score it beside the untrained model at the same length."""
    work = "--work", scratch / "work", "--workers", "1", "--json"
    blog = _posts(data, BLOG, scratch)
    splits = {"train": blog[:56], "validation": blog[56:72], "test": blog[72:]}
    corpus = _write_corpus(scratch / "blog.jsonl", **splits)
    training = standfirst("train", "--corpus", corpus, *work)
    words = "--words", "{}-{}".format(*BLOG_WORDS)
    systems = {
        "tuned": _predictions(standfirst("eval", *work, *words).rows()[0]),
        "untrained": _predictions(
            standfirst("eval", *work, *words, "--checkpoint", "none").rows()[0]
        ),
    }
    return {"training": training.figures()} | _compared(systems, blog, BLOG_WORDS[1])


def ablations(data: Path, scratch: Path):
    """Run `reproduce` on each fold, with a seed of its own, so that every post is tested once."""
    posts = _posts(data, ALL_SITES, scratch)
    shortened = [post | {"text": _opening(post, WINDOW_WORDS)} for post in posts]
    systems = defaultdict(list)
    for fold in range(FOLDS):
        others = [post for number, post in enumerate(shortened) if number % FOLDS != fold]
        corpus = _write_corpus(
            scratch / f"fold-{fold}.jsonl",
            train=others[VALIDATION_POSTS:],
            validation=others[:VALIDATION_POSTS],
            test=shortened[fold::FOLDS],
        )
        given = "--corpus", corpus, "--work", scratch / f"work-{fold}", "--cache", scratch / "cache"
        given += "--recipe", "small", *assignments([*CUT_DOWN, f"train.seed={fold}"])
        (results,) = standfirst("reproduce", "--alphas", *given, "--workers", "1", "--json").rows()
        for name, report in results.items():
            systems[name] += _predictions(report)
    return _compared(systems, shortened, OPENING_WORDS)


def _compared(systems, posts, most_words: int):
    """Score each system's rows and the trivial baseline's, and subtract them from the first's.

    Do the same again for only the posts whose description is not copied from their text.
    """
    by_id = {post["id"]: post for post in posts}
    ours = next(iter(systems.values()))
    trivial = [_trivial(row, by_id[row["id"]], most_words) for row in ours]
    systems = systems | {"opening sentences, first image": with_scores(trivial, "python")}
    figures = {}
    for part, ids in {
        "all": by_id.keys(),
        "not_copied": {post["id"] for post in posts if not _is_copied(post)},
    }.items():
        kept = {name: [row for row in rows if row["id"] in ids] for name, rows in systems.items()}
        first = next(iter(kept.values()))
        figures[part] = {name: _figures(rows, first) for name, rows in kept.items()}
    return figures


def _posts(data: Path, patterns, scratch: Path):
    """Return the posts that have a description, in an order that only their ids decide."""
    found = []
    for path in sorted(path for pattern in patterns for path in data.glob(pattern)):
        for post in map(json.loads, path.read_text().splitlines()):
            for field in "images", "gold_images":
                post[field] = [str(path.parent / name) for name in post.get(field) or []]
            if post["summary"]:
                found.append(post)
    corpus = _write_corpus(scratch / "all.jsonl", train=found)
    ingested = standfirst("export", "ingest", "--corpus", corpus, "--work", scratch / "all").rows()
    prose = {row["id"]: row["text"] for row in ingested}  # without its Markdown
    for post in found:
        post["prose"] = prose[post["id"]]
    return sorted(found, key=lambda post: hashlib.sha256(post["id"].encode()).digest())


def _is_copied(post) -> bool:
    """Tell whether the text has half of the description's runs of four words, or more."""
    words, text = post["summary"].lower().split(), " ".join(post["prose"].lower().split())
    runs = [" ".join(words[start : start + 4]) for start in range(max(1, len(words) - 3))]
    return 2 * sum(run in text for run in runs) >= len(runs)


def _opening(post, most_words: int) -> str:
    return opening(split_sentences(post["prose"]), most_words)


def _write_corpus(path: Path, **splits) -> Path:
    rows = [post | {"split": split} for split, members in splits.items() for post in members]
    for row in rows:
        row.pop("prose", None)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def _predictions(report):
    return list(read_predictions(Path(report["predictions"])).values())


def _trivial(row, post, most_words: int):
    summary = _opening(post, most_words)
    return row | {"summary": summary, "image": post["images"][0], "scorer_image": None}


def _figures(rows, first_rows):
    scores, gaps = [row["scores"] for row in rows], paired_tests(first_rows, rows)
    figures = {"posts": len(rows), "words": np.mean([len(row["summary"].split()) for row in rows])}
    for name in SCORES:
        if len(values := column(scores, name)):
            gap = {key: gaps[name][key] for key in ("difference", "interval", "p", "articles")}
            figures[name] = {"mean": mean(values), "interval": interval(values), "behind": gap}
    return figures
