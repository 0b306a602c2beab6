"""`standfirst demo`: the stages, training, scores, summaries and captions, on the sample."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from types import ModuleType

from standfirst import data
from standfirst.cli import caption, run, summarize, train
from standfirst.cli import eval as evaluate
from standfirst.cli.demo_signs import write_signs
from standfirst.cli.options import (
    add_work_options,
)
from standfirst.data.store.atomic import write_text
from standfirst.display import print_text

SAMPLE = Path(data.__file__).with_name("sample")
_QUICK = "train.epochs=2 train.batch_size=4"
_QUICK_CAPTIONS = "layers=1 width=128 learning_rate=2e-3 batch_size=16 steps=200"


def add_arguments(parser: ArgumentParser) -> None:
    add_work_options(parser)


def main(args: Namespace) -> None:
    work, articles = args.work or Path("work/demo"), SAMPLE / "articles.jsonl"
    given = _passed_on(args, _QUICK.split())
    inputs = ["--work", work, "--corpus", articles, "--kg", SAMPLE / "graph", *given]
    _step("Stages", run, "entities", "features", *inputs)
    _step("Training the summarizer", train, *inputs)
    _step("Its scores", evaluate, *inputs)
    tests = _write_tests(articles, work / "test-articles.jsonl")
    shown = ["--work", work, "--report", work / "report.html"]
    _step("Summaries of the test articles", summarize, tests, *shown)

    signs = write_signs(SAMPLE, work / "signs")
    tests = _write_tests(signs, work / "test-signs.jsonl")
    shown = ["--work", work, "--report", work / "captions.html"]
    _step("Alt text with no training, for photos with signs drawn on them", caption, tests, *shown)

    given = _passed_on(args, [f"caption.{setting}" for setting in _QUICK_CAPTIONS.split()])
    inputs = ["--work", work / "captions", "--corpus", signs, *given]
    _step("Reading more signs", run, "regions", *inputs)
    _step("Training M4C+ST on them", train, "--task", "caption", *inputs)
    _step("Its captions of signs that it has not seen", caption, tests, "--work", work / "captions")
    print_text(f"To see the results, open {work / 'report.html'} and {work / 'captions.html'}")


def _passed_on(args: Namespace, quick: list[str]) -> list[str]:
    """Spell out the demo's own options for one of its steps, after the settings that hurry it."""
    options = [f"--set={setting}" for setting in [*quick, *args.set]]
    for name in "recipe", "gallery", "cache", "executor", "workers":
        if value := getattr(args, name):
            options.append(f"--{name}={value}")
    return options


def _step(heading: str, command: ModuleType, *arguments: object) -> None:
    print(f"== {heading}", flush=True)
    parser = ArgumentParser()
    command.add_arguments(parser)
    command.main(parser.parse_args(list(map(str, arguments))))


def _write_tests(corpus: Path, path: Path) -> Path:
    """Copy a corpus's test rows to a file of their own, without the editors' alt text."""
    lines = []
    for row in map(json.loads, corpus.read_text(encoding="utf-8").splitlines()):
        if row["split"] == "test":
            del row["captions"]
            images = [str((corpus.parent / name).absolute()) for name in row["images"]]
            lines.append(json.dumps(row | {"images": images}) + "\n")
    write_text(path, "".join(lines))
    return path
