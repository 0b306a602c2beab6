"""`standfirst reproduce`: the runs behind the paper's Tables 2 and 3 and Figure 4."""

from argparse import ArgumentParser, Namespace

from standfirst.cli.options import (
    add_json_option,
    add_work_options,
    open_workspace,
)
from standfirst.display import print_json, print_text
from standfirst.reproduce.experiments import RESULTS, reproduce


def add_arguments(parser: ArgumentParser) -> None:
    purpose = "for Figure 4, beside the recipe's own"
    parser.add_argument(
        "--alphas", type=float, nargs="*", default=[0.1, 0.5, 2.0, 5.0], metavar="A", help=purpose
    )
    add_work_options(parser)
    add_json_option(parser)


def main(args: Namespace) -> None:
    workspace = open_workspace(args)
    outcome = reproduce(workspace, args.alphas)
    if not outcome:
        return
    results, tables = outcome
    if args.json:
        print_json(results)
    else:
        folder = workspace.work.folder / RESULTS.parent
        print_text(f"{tables}\n\nThe tables and the plot are in {folder}")
