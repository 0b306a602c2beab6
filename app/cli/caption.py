"""`standfirst caption`: images or articles in, and alt text out for each image."""

from argparse import ArgumentParser, Namespace

from standfirst.api import Captioner
from standfirst.cli.delivery import deliver
from standfirst.cli.options import (
    add_input_options,
    input_paths,
    run_options,
)
from standfirst.data.recipe import parse_assignments
from standfirst.publish.tables import CAPTION_COLUMNS
from standfirst.report.cards import caption_card
from standfirst.results import Caption


def add_arguments(parser: ArgumentParser) -> None:
    add_input_options(parser)
    parser.add_argument("--checkpoint", metavar="DIR", help="default: the work folder's; or 'none'")
    parser.add_argument("--missing", action="store_true", help="only images without alt text")


def main(args: Namespace) -> None:
    settings, options = parse_assignments(args.set), run_options(args)
    captioner = Captioner(
        args.checkpoint, args.gallery, args.recipe, settings, args.work, options=options
    )
    captions = captioner.stream(input_paths(args), missing=args.missing)
    deliver(args, captions, CAPTION_COLUMNS, _described, ("Captions", caption_card))


def _described(result: Caption) -> str:
    if result.caption is None:
        return f"{result.image}: (it could not be decoded)"
    return f"{result.image}: {result.caption or '(the model wrote nothing usable)'}"
