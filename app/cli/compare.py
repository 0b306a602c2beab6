"""`standfirst compare`: is one evaluation better than another, on the same articles?"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from standfirst.cli.options import (
    add_json_option,
)
from standfirst.display import print_json, print_text, table, with_interval
from standfirst.evaluate.comparison import compare
from standfirst.model.metrics.summaries import METRICS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "predictions", type=Path, nargs=2, metavar="PREDICTIONS", help="as saved by eval"
    )
    add_json_option(parser)


def main(args: Namespace) -> None:
    tests = compare(*args.predictions)
    if args.json:
        print_json(tests)
        return
    rows = (
        [
            METRICS[name],
            with_interval(test["difference"], test["interval"]),
            f"{test['p']:.4f}",
            test["articles"],
        ]
        for name, test in tests.items()
    )
    print_text(table(["", "first minus second (95% interval)", "p", "articles"], rows))
