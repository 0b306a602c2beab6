"""`standfirst eval`: scores on the test split beside the baselines, predictions, and a report."""

from argparse import ArgumentParser, Namespace

from standfirst.cli.options import (
    TASKS,
    add_json_option,
    add_report_option,
    add_words_option,
    add_work_options,
    open_workspace,
)
from standfirst.data.outputs import require_report_path
from standfirst.display import print_json, print_text, table
from standfirst.evaluate import captions as caption_evaluation
from standfirst.evaluate import summaries as summary_evaluation
from standfirst.model.checkpoint import Checkpoint
from standfirst.plans import NONE, choose_checkpoints


def add_arguments(parser: ArgumentParser) -> None:
    purpose = "default: the last training run's best; or 'none' for the pretrained models"
    parser.add_argument("--checkpoint", metavar="DIR", help=purpose)
    parser.add_argument("--task", choices=TASKS, help="default: the checkpoint's, or summarize")
    add_report_option(parser)
    add_work_options(parser)
    add_json_option(parser)
    add_words_option(parser)


def main(args: Namespace) -> None:
    workspace = open_workspace(args)
    require_report_path(args.report)
    task = args.task or "summarize"
    if args.checkpoint not in (None, NONE):
        task = Checkpoint.open(args.checkpoint, args.task).info.task
    checkpoints = choose_checkpoints(args.checkpoint, workspace.work, task)
    if task == "summarize":
        report = summary_evaluation.evaluate_summaries(workspace, checkpoints, args.report)
        board = summary_evaluation.scoreboard(report)
    else:
        best = checkpoints[0] if checkpoints else None
        report = caption_evaluation.evaluate_captions(workspace, best, args.report)
        board = caption_evaluation.scoreboard(report)
    if args.json:
        print_json(report)
    else:
        print_text(f"{table(board.header, board.rows)}\n{board.method}")
        print_text("predictions: {predictions}\nreport: {report}".format(**report))
