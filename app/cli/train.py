"""`standfirst train`: train EGMS or the captioner on the work folder's shards, or resume."""

import re
from argparse import ArgumentParser, Namespace

from standfirst.cli.options import (
    TASKS,
    add_json_option,
    add_work_options,
    open_workspace,
)
from standfirst.data.settings.captions import CaptionSettings
from standfirst.data.settings.training import TrainSettings
from standfirst.data.store.work_folder import RUN_FIELDS
from standfirst.display import print_json, print_text
from standfirst.model.checkpoint import Checkpoint
from standfirst.train import train_captioner, train_summarizer

_TRAINERS = {"summarize": train_summarizer, "caption": train_captioner}
_IN_BOTH = CaptionSettings.model_fields.keys() & TrainSettings.model_fields.keys()


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--task", choices=TASKS, default="summarize")
    parser.add_argument(
        "--restart", action="store_true", help="discard an earlier run of this recipe"
    )
    purpose = "also draw captions from this corpus, RATIO for each of the main one; or 'none'"
    parser.add_argument(
        "--mix", type=_mixed, action="append", default=[], metavar="PATH[=RATIO]", help=purpose
    )
    add_work_options(parser)
    add_json_option(parser)


def main(args: Namespace) -> None:
    if args.task == "caption":  # Whoever sets train.epochs here means the captioner's.
        shared = re.compile(rf"^train(?=\.({'|'.join(_IN_BOTH)})=)")
        args.set = [shared.sub("caption", assignment) for assignment in args.set]
    workspace = open_workspace(args)
    run = _TRAINERS[args.task](workspace, workspace.work.recipe(), args.restart)
    if not run:
        return
    setattr(workspace.work, RUN_FIELDS[args.task], str(run.path.relative_to(workspace.work.folder)))
    workspace.work.remember(RUN_FIELDS[args.task])
    checkpoint, loss = run.best()[0]
    tuned = Checkpoint.open(checkpoint, args.task).info.tuned
    if args.json:
        print_json({"checkpoint": checkpoint, "validation_loss": loss, "tuned": tuned})
    else:
        print_text(f"checkpoint: {checkpoint}\nvalidation loss: {loss:.4f}")
        if not tuned:
            print_text("tuning did not beat the starting model, so the checkpoint is that model")


def _mixed(text: str) -> tuple[str, float]:
    found = re.fullmatch(r"(.+)=(\d*\.?\d+)", text)
    return (found[1], float(found[2])) if found else (text, 1.0)
