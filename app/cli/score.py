"""`standfirst score`: any system's summaries, picks or captions, scored as `eval` scores ours."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from standfirst.cli.options import (
    add_json_option,
    add_recipe_options,
    add_words_option,
    read_references,
)
from standfirst.display import print_json, print_text, table
from standfirst.evaluate import captions, summaries
from standfirst.evaluate.submissions import Submission, score


def add_arguments(parser: ArgumentParser) -> None:
    purpose = "rows of id, summary and image, or of image and caption"
    parser.add_argument("results", type=Path, metavar="RESULTS", help=purpose)
    parser.add_argument("--corpus", required=True, metavar="PATH", help="with the references")
    add_recipe_options(parser)
    add_words_option(parser)
    add_json_option(parser)


def main(args: Namespace) -> None:
    submission = Submission.read(args.results)
    _, report = score(submission, *read_references(args))
    if args.json:
        print_json(report | {"predictions": submission.path, "report": None})
        return
    board = (captions if submission.has_captions else summaries).scoreboard(report)
    board.rows[0][0] = submission.path.name
    print_text(f"{table(board.header, board.rows)}\n{board.method}")
