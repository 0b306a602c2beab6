"""`standfirst run`: compute what stages lack."""

from argparse import ArgumentParser, Namespace

from standfirst.cli.options import (
    add_json_option,
    add_part_option,
    add_work_options,
    open_workspace,
)
from standfirst.display import print_json, print_text, table


def add_arguments(parser: ArgumentParser) -> None:
    purpose = "such as ingest, vision or summaries; or a group: entities, features"
    parser.add_argument("stages", nargs="+", metavar="STAGE", help=purpose)
    add_part_option(parser)
    add_work_options(parser)
    add_json_option(parser)


def main(args: Namespace) -> None:
    workspace = open_workspace(args)
    pipeline = workspace.pipeline_for(args.stages)
    counts = workspace.run(pipeline, *args.stages)
    if args.json:
        print_json(counts)
        return
    rows = ([name, *stage.values()] for name, stage in counts.items())
    print_text(table(["stage", "computed", "reused", "failed"], rows))
    for name in counts:
        if line := pipeline.stage(name).describe(pipeline.upstream):
            print_text(line)
