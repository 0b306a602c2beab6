"""`standfirst sheet`: the paper's human evaluation (Table 4), as a blind sheet for raters."""

from argparse import ArgumentParser, Namespace

from standfirst.cli.options import (
    add_json_option,
    add_work_options,
    open_workspace,
    positive,
)
from standfirst.display import print_json, print_text
from standfirst.reproduce.ratings import write_sheet


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--articles", type=positive, default=120, metavar="N")
    add_work_options(parser)
    add_json_option(parser)


def main(args: Namespace) -> None:
    path, items = write_sheet(open_workspace(args), args.articles)
    if args.json:
        print_json({"sheet": path, "items": items})
    else:
        print_text(f"{path}: give each rater a copy of its folder, to fill in from 1 to 5")
