"""ROUGE F1 for each summary, stemmed, with a sentence a line as the papers compute it."""

import re
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from standfirst.data.errors import StandfirstError
from standfirst.data.progress import counted

ROUGES = ("rouge1", "rouge2", "rougeLsum")
SCORER_NAMES = {"python": "rouge-score, stemmed", "perl": "ROUGE-1.5.5.pl, stemmed"}
Pair = tuple[str, str]  # a reference and a prediction


def rouge(pairs: Sequence[Pair], scorer: str) -> list[dict[str, float]]:
    return (_perl if scorer == "perl" else _python)(pairs) if pairs else []


def _python(pairs: Sequence[Pair]) -> list[dict[str, float]]:
    from nltk.stem.porter import PorterStemmer
    from rouge_score import rouge_scorer, tokenize

    # The library's own tokenizer, but with a stemmer that remembers each word.
    stemmer = SimpleNamespace(stem=cache(PorterStemmer().stem))
    tokenizer = SimpleNamespace(tokenize=lambda text: tokenize.tokenize(text, stemmer))
    scorer = rouge_scorer.RougeScorer(ROUGES, tokenizer=tokenizer)
    return [
        {name: score.fmeasure for name, score in scorer.score(*pair).items()}
        for pair in counted(pairs, "ROUGE", len(pairs), "summaries")
    ]


def _perl(pairs: Sequence[Pair]) -> list[dict[str, float]]:
    needs = "eval.rouge=perl needs Perl with XML::Parser, and pip install '.[perl-rouge]'"
    try:
        from rouge_metric import perl_cmd

        perl_cmd.create_wordnet_db()
    except (ImportError, RuntimeError):
        raise StandfirstError(needs) from None
    with tempfile.TemporaryDirectory() as folder:
        for number, pair in enumerate(pairs):
            for role, text in zip(("reference", "prediction"), pair, strict=True):
                Path(folder, f"{number}.{role}").write_text(text + "\n", encoding="utf-8")
        listing = "".join(f"{n}.prediction {n}.reference\n" for n in range(len(pairs)))
        Path(folder, "pairs").write_text(listing)
        script = ["perl", perl_cmd.ROUGE_EXEC, "-e", perl_cmd.ROUGE_DATA_HOME]
        # Stemmed, up to bigrams, with each summary's score, from files of a sentence a line.
        command = [*script, "-m", "-n", "2", "-d", "-r", "10", "-z", "SPL", "pairs", "ours"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    scores: list[dict[str, float]] = [{} for _ in pairs]
    for kind, number, f1 in re.findall(r"ROUGE-([12L]) Eval (\d+)\.\S+ .* F:([\d.]+)", done.stdout):
        scores[int(number) - 1]["rougeLsum" if kind == "L" else f"rouge{kind}"] = float(f1)
    if done.returncode or not all(scores):
        raise StandfirstError(f"{needs} ({done.stderr.partition(chr(10))[0][:100]})")
    return scores
