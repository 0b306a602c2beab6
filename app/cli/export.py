"""`standfirst export`: a stage's rows as JSON Lines, under the names that the corpus gave."""

from argparse import ArgumentParser, Namespace

from standfirst.cli.options import (
    add_json_option,
    add_work_options,
    open_workspace,
)
from standfirst.display import print_json


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("stage", metavar="STAGE")
    add_work_options(parser)
    add_json_option(parser)


def main(args: Namespace) -> None:
    workspace = open_workspace(args)
    pipeline = workspace.pipeline_for([args.stage])
    stage = pipeline.stage(args.stage)
    workspace.run(pipeline, stage.name)
    for row in stage.export(pipeline.upstream):
        print_json(row)
