"""`standfirst caption`: images in, and a caption out for each."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from standfirst.api import Captioner
from standfirst.data.recipe import parse_assignments
from standfirst.display import print_each
from standfirst.report.cards import caption_card
from standfirst.report.page import write_listing
from standfirst.results import Caption


def main(args: Namespace) -> None:
    settings = parse_assignments(args.set)
    captioner = Captioner(args.checkpoint, args.gallery, args.recipe, settings, args.work)
    show(captioner.stream(args.inputs), args.json, args.report)


def show(captions: Iterable[Caption], as_json: bool, report: Path | None) -> None:
    printed = print_each(captions, _as_json if as_json else _described)
    write_listing(report, "Captions", printed, caption_card)


def _as_json(result: Caption) -> dict[str, str | None]:
    return {"image": result.image, "caption": result.caption}


def _described(result: Caption) -> str:
    return f"{result.image}: {result.caption or '(it could not be decoded)'}"
