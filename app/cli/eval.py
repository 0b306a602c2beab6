"""`standfirst eval`: scores on the test split beside the baselines, predictions, and a report."""

from argparse import Namespace

from standfirst.data.errors import StandfirstError
from standfirst.display import print_json, print_text, table
from standfirst.evaluate import captions as caption_evaluation
from standfirst.evaluate import summaries as summary_evaluation
from standfirst.model.checkpoint import Checkpoint
from standfirst.workspace import Workspace, last_checkpoints


def main(args: Namespace) -> None:
    workspace = Workspace.from_arguments(args)
    given = [Checkpoint.open(args.checkpoint, args.task)] if args.checkpoint else []
    task = given[0].info.task if given else args.task or "summarize"
    checkpoints = given or last_checkpoints(workspace.work, task)
    if task == "summarize":
        report = summary_evaluation.evaluate_summaries(workspace, checkpoints, args.report)
        board = summary_evaluation.scoreboard(report)
    elif checkpoints:
        report = caption_evaluation.evaluate_captions(workspace, checkpoints[0], args.report)
        board = caption_evaluation.scoreboard(report)
    else:
        raise StandfirstError("no captioner is trained here: run `standfirst train --task caption`")
    if args.json:
        print_json(report)
    else:
        print_text(f"{table(board.header, board.rows)}\n{board.method}")
        print_text("predictions: {predictions}\nreport: {report}".format(**report))
