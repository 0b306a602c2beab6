"""`standfirst tally`: Table 4, from the sheets that raters have filled in."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from standfirst.cli.options import (
    add_json_option,
    add_work_options,
    open_workspace,
)
from standfirst.display import print_json, print_text, table
from standfirst.reproduce.ratings import RATINGS, tally


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("sheets", type=Path, nargs="+", metavar="SHEET.csv")
    add_work_options(parser)
    add_json_option(parser)


def main(args: Namespace) -> None:
    means = tally(open_workspace(args).work.folder, args.sheets)
    if args.json:
        print_json(means)
    else:
        rows = ([system, *scores.values()] for system, scores in means.items())
        print_text(table(["", *RATINGS, "ratings"], rows))
