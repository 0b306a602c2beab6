"""Summaries at a length in words, against editors' descriptions and freelance writers' summaries.

The checks here share no code with the product's own.
"""

import hashlib
import json
import re
import unicodedata
from pathlib import Path

import numpy as np
from rouge_score.rouge_scorer import RougeScorer

from standfirst import Summarizer
from standfirst.data.text import split_sentences
from standfirst.model.metrics.statistics import paired_test
from standfirst.model.metrics.summaries import first_words, opening

LENGTHS = (25, 30), (40, 55)
SETS = {
    "posts": ["sites/*/posts.jsonl", "blog/posts.jsonl"],
    "writers": ["news/writers.jsonl"],
}
NUMBERS = "two three four five six seven eight nine ten eleven twelve".split()
SCORER = RougeScorer(["rouge1"], use_stemmer=True)


def quality(data: Path, scratch: Path):
    figures = {}
    for name in SETS:
        articles = described(data, name)
        inputs = [{"title": one.get("title") or "", "text": one["text"]} for one in articles]
        for least, most in LENGTHS:
            results = Summarizer(settings={"decode.words": f"{least}-{most}"}).summarize(*inputs)
            for article, result in zip(articles, results, strict=True):
                article |= {"title": result.title, "text": result.text, "ours": result.summary}
            held_out = [article for article in articles if is_held_out(article)]
            figures[f"{name}, {least}-{most}"] = {
                "held_out": measured(held_out, least, most),
                "all": measured(articles, least, most),
            }
    return figures


def described(data: Path, name: str):
    paths = [path for pattern in SETS[name] for path in sorted(data.glob(pattern))]
    rows = [json.loads(line) for path in paths for line in path.read_text().splitlines()]
    return [row for row in rows if row.get("summary") or row.get("summaries")]


def is_held_out(article) -> bool:
    """Tell the half on which no rule or weight was chosen."""
    return hashlib.sha256(article["id"].encode()).digest()[0] % 2 == 1


def measured(articles, least: int, most: int):
    def scores(write):
        return np.array([_rouge1(write(article), article) for article in articles])

    ours = scores(lambda article: article["ours"])
    figures = {"articles": len(articles), "rouge1": round(ours.mean(), 1)}
    for baseline in opening, first_words:
        theirs = scores(lambda one, cut=baseline: cut(split_sentences(one["text"]), most))
        figures[baseline.__name__] = {"rouge1": round(theirs.mean(), 1)} | paired_test(ours, theirs)
    summaries = [article["ours"] for article in articles]
    lengths = [len(summary.split()) for summary in summaries]
    return figures | {
        "within": sum(least <= length <= most for length in lengths),
        "longer": sum(length > most for length in lengths),
        "unfinished": sum(not re.search(r"[.!?][\"'”’)]*$", summary) for summary in summaries),
        "repeat_title": sum(map(_repeats_title, articles)),
        "absent": [word for article in articles for word in absent_names(article)],
    }


def _rouge1(summary: str, article) -> float:
    references = article.get("summaries") or [article["summary"]]
    return 100 * np.mean([SCORER.score(one, summary)["rouge1"].fmeasure for one in references])


def _repeats_title(article) -> bool:
    """Tell whether four fifths of the first sentence's words are the title's."""
    first = _words(re.split(r"(?<=[a-z][.!?]) ", article["ours"])[0])
    title = set(_words(article["title"]))
    return bool(first) and sum(word in title for word in first) >= 0.8 * len(first)


def absent_names(article) -> list[str]:
    """List each word with a capital or a digit, and each spelled number, that the article lacks."""
    known = set(_words(f"{article['title']} {article['text']}"))
    marked = [
        word
        for word in re.findall(r"[^\W_]+", article["ours"])
        if not word.islower() or word in NUMBERS or re.search(r"\d", word)
    ]
    return [word for word in marked if not known.issuperset(_words(word))]


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", unicodedata.normalize("NFKD", text).lower())
