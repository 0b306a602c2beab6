"""`standfirst summarize`: new articles in, and a summary and an image out for each."""

import shutil
import textwrap
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from standfirst.api import Summarizer
from standfirst.data.recipe import parse_assignments
from standfirst.display import print_each
from standfirst.report.cards import summary_card
from standfirst.report.page import write_listing
from standfirst.results import Summary


def main(args: Namespace) -> None:
    settings = parse_assignments(args.set) | ({"pick.top": args.top} if args.top else {})
    given = args.checkpoint, args.recipe, settings, args.work, args.gallery, args.captioner
    show(Summarizer(*given).stream(map(Path, args.inputs)), args.json, args.report)


def show(summaries: Iterable[Summary], as_json: bool, report: Path | None) -> None:
    printed = print_each(summaries, Summary.as_json if as_json else _described)
    write_listing(report, "Summaries", printed, summary_card)


def _described(summary: Summary) -> str:
    width = min(100, shutil.get_terminal_size().columns)
    lines = [
        summary.title or summary.id,
        *textwrap.wrap(summary.summary, width, initial_indent="  ", subsequent_indent="  "),
    ]
    if summary.image:
        lines.append(f"  image: {summary.image}" + f" ({summary.caption})" * bool(summary.caption))
    lines += [f"  also: {image}" for image in summary.top_images[1:]]
    if summary.unsupported:
        lines.append(f"  not in the article: {', '.join(summary.unsupported)}")
    return "\n".join(lines) + "\n"
