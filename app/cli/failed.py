"""`standfirst failed`: the rows that failed and the images that are missing, with the reasons."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from standfirst.cli.options import (
    add_json_option,
    add_work_options,
    open_workspace,
)
from standfirst.display import print_json, print_text
from standfirst.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    add_work_options(parser)
    add_json_option(parser)


def main(args: Namespace) -> None:
    for stage, name, reason in dict.fromkeys(_failures(open_workspace(args))):
        if args.json:
            print_json({"stage": stage, "name": name, "reason": reason})
        else:
            print_text(f"{stage}: {name}: {reason}")


def _failures(workspace: Workspace) -> Iterator[tuple[str, str, str]]:
    for pipeline, found in workspace.inspect():
        if found.job:
            for failure in found.job.stage.problems(pipeline.upstream):
                yield found.name, failure.name, failure.reason
