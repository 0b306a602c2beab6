"""`standfirst demo`: the stages, training, scores, summaries and captions, on the sample."""

import json
from argparse import Namespace
from pathlib import Path
from types import ModuleType
from typing import Any

from standfirst import data
from standfirst.api import Captioner, Summarizer
from standfirst.cli import caption, run, summarize, train
from standfirst.cli import eval as evaluate
from standfirst.cli.demo_signs import write_signs
from standfirst.data.store.work_folder import WorkFolder
from standfirst.display import print_text
from standfirst.workspace import last_checkpoints

SAMPLE = Path(data.__file__).with_name("sample")
_QUICK = "train.epochs=2 train.batch_size=4"
_QUICK_CAPTIONS = "layers=1 width=128 learning_rate=2e-3 batch_size=16 steps=200"


def main(args: Namespace) -> None:
    vars(args).update(json=False, restart=False, checkpoint=None, report=None)
    work, settings = args.work or Path("work/demo"), args.set
    articles = SAMPLE / "articles.jsonl"
    vars(args).update(work=work, corpus=str(articles), kg=str(SAMPLE / "graph"), task="summarize")
    vars(args).update(set=[*_QUICK.split(), *settings], stages=["entities", "features"])
    _show(args, {"Stages": run, "Training the summarizer": train, "Its scores": evaluate})
    print_text("\n== Summaries of the test articles")
    best = last_checkpoints(WorkFolder.open(work), "summarize")[0].folder
    summaries = Summarizer(best, work=work).stream(_tests(articles))
    summarize.show(summaries, False, work / "report.html")

    signs = write_signs(SAMPLE, work / "signs")
    quick = [f"caption.{setting}" for setting in _QUICK_CAPTIONS.split()]
    vars(args).update(work=work / "captions", corpus=str(signs), kg=None, task="caption")
    vars(args).update(set=[*quick, *settings], stages=["regions"])
    _show(
        args, {"Reading signs, drawn on the sample's photos": run, "Training the captioner": train}
    )
    print_text("\n== Captions of signs that it has not seen")
    captions = Captioner(work=args.work).stream(row["images"][0] for row in _tests(signs))
    caption.show(captions, False, work / "captions.html")
    print_text(f"\nTo see the results, open {work / 'report.html'} and {work / 'captions.html'}")


def _show(args: Namespace, commands: dict[str, ModuleType]) -> None:
    for heading, command in commands.items():
        print(f"\n== {heading}", flush=True)
        command.main(args)


def _tests(corpus: Path) -> list[dict[str, Any]]:
    rows = map(json.loads, corpus.read_text(encoding="utf-8").splitlines())
    tests = (row for row in rows if row["split"] == "test")
    return [row | {"images": [corpus.parent / name for name in row["images"]]} for row in tests]
