"""`standfirst compare`: is one system better than another, on the same articles?"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from standfirst.cli.options import add_json_option, add_recipe_options, read_references
from standfirst.data.errors import StandfirstError
from standfirst.data.recipe import parse_assignments
from standfirst.display import print_json, print_text, table, with_interval
from standfirst.evaluate.comparison import paired_tests, scored_by_their_references
from standfirst.evaluate.submissions import Submission, score
from standfirst.model.metrics import captions, summaries
from standfirst.plans import resolve_recipe


def add_arguments(parser: ArgumentParser) -> None:
    purpose = "as saved by eval, or any results that score takes"
    parser.add_argument("predictions", type=Path, nargs=2, metavar="PREDICTIONS", help=purpose)
    parser.add_argument("--corpus", metavar="PATH", help="the references, unless eval saved a file")
    add_recipe_options(parser)
    add_json_option(parser)


def main(args: Namespace) -> None:
    first, second = map(Submission.read, args.predictions)
    if first.has_captions != second.has_captions:
        raise StandfirstError("one file holds captions and the other summaries or picks")
    if args.corpus:
        upstream, splits = read_references(args)
        left, report = score(first, upstream, splits)
        right, _ = score(second, upstream, report["split"].split(" and "))
    else:
        recipe = resolve_recipe(None, None, args.recipe, parse_assignments(args.set))
        left, right = scored_by_their_references([first, second], recipe.eval.rouge)
    tests = paired_tests(left, right)
    if args.json:
        print_json(tests)
        return
    rows = []
    for name, heading in (summaries.METRICS | captions.METRICS).items():
        if test := tests.get(name):
            gap, p_value = with_interval(test["difference"], test["interval"]), f"{test['p']:.4f}"
            rows.append([heading, test["first"], test["second"], gap, p_value, test["articles"]])
    print_text(table(["", "first", "second", "difference (95% interval)", "p", "articles"], rows))
