"""`standfirst summarize`: articles in, and for each a summary, an image and its alt text."""

import shutil
import textwrap
from argparse import ArgumentParser, Namespace

from standfirst.api import Summarizer
from standfirst.cli.delivery import deliver
from standfirst.cli.options import (
    add_input_options,
    add_words_option,
    input_paths,
    positive,
    run_options,
)
from standfirst.data.recipe import parse_assignments
from standfirst.publish.tables import SUMMARY_COLUMNS
from standfirst.report.cards import summary_card
from standfirst.results import Summary


def add_arguments(parser: ArgumentParser) -> None:
    add_input_options(parser)
    add_words_option(parser)
    add = parser.add_argument
    add("--checkpoint", metavar="DIR", help="default: the work folder's; or 'none'")
    add("--captioner", metavar="DIR", help="a checkpoint to write missing alt text; or 'none'")
    add("--top", type=positive, metavar="K", help="pick up to K distinct images")


def main(args: Namespace) -> None:
    settings = parse_assignments(args.set)
    if args.top:
        settings["pick.top"] = args.top
    summarizer = Summarizer(
        args.checkpoint,
        args.recipe,
        settings,
        args.work,
        args.gallery,
        args.captioner,
        options=run_options(args),
    )
    summaries = summarizer.stream(input_paths(args))
    deliver(args, summaries, SUMMARY_COLUMNS, _described, ("Summaries", summary_card))


def _described(summary: Summary) -> str:
    width = min(100, shutil.get_terminal_size().columns)
    lines = [summary.title or summary.id]
    lines += textwrap.wrap(summary.summary, width, initial_indent="  ", subsequent_indent="  ")
    if summary.image:
        caption = f" ({summary.caption})" if summary.caption else ""
        lines.append(f"  image: {summary.image}{caption}")
    lines += [f"  also: {image}" for image in summary.top_images[1:]]
    lines += [f"  note: {note}" for note in summary.notes]
    if summary.unsupported:
        lines.append(f"  not in the article: {', '.join(summary.unsupported)}")
    return "\n".join(lines)
