"""`standfirst apply`: fill in a site's posts from the tables of `summarize` and `caption`."""

import logging
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from standfirst.data.errors import StandfirstError
from standfirst.data.recipe import Recipe
from standfirst.data.store.work_folder import WorkFolder
from standfirst.display import print_text
from standfirst.publish.apply import apply_results

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("results", type=Path, nargs="+", metavar="RESULTS", help="a table that --output wrote")
    add("--corpus", type=Path, required=True, metavar="DIR", help="the site, or its content folder")
    add("--yes", action="store_true", help="make the changes; without it, only show them")
    add("--work", type=Path, metavar="DIR", help="use the columns.* settings that it remembers")
    add("--set", action="append", default=[], metavar="columns.FIELD=KEY", help="name a key")


def main(args: Namespace) -> None:
    recipe = WorkFolder.open(args.work).recipe() if args.work else Recipe()
    columns = recipe.changed(*args.set).columns
    filled, changed, kept, refused = Counter[str](), 0, 0, 0
    for outcome in apply_results(args.results, args.corpus, columns, write=args.yes):
        for note in outcome.notes:
            log.warning(f"{outcome.id}: {note}")
        if outcome.refusal:
            log.warning(f"refused {outcome.id}: {outcome.refusal}")
            refused += 1
        if outcome.diff and not args.yes:
            print_text(outcome.diff)
        filled += outcome.filled
        changed += bool(outcome.filled)
        kept += outcome.kept
    if kept:
        log.info(f"values left out, since their posts have others already: {kept:,}")
    counts = ", ".join(f"{what}: {count:,}" for what, count in sorted(filled.items()))
    if not changed:
        print_text("nothing to change")
    elif args.yes:
        print_text(f"posts changed: {changed:,} ({counts})")
    else:
        print_text(f"posts to change: {changed:,} ({counts}); make the changes with --yes")
    if refused:
        raise StandfirstError(f"posts refused and left as they were: {refused:,}")
