"""`standfirst failed`: the rows that failed and the images that are missing, with the reasons."""

from argparse import Namespace
from collections.abc import Iterator

from standfirst.display import print_json, print_text
from standfirst.pipeline.plan import Plan
from standfirst.workspace import Workspace, look_at_all


def main(args: Namespace) -> None:
    for stage, name, reason in _failures(Workspace.from_arguments(args).plan()):
        if args.json:
            print_json({"stage": stage, "name": name, "reason": reason})
        else:
            print_text(f"{stage}: {name}: {reason}")


def _failures(plan: Plan) -> Iterator[tuple[str, str, str]]:
    for job, survey in look_at_all(plan)[0]:
        yield from ((job.stage.name, f.name, f.reason) for f in survey.failures.values())
    for row in plan.corpus.read("id", "missing_images") if plan.corpus else []:
        for image in row["missing_images"]:
            yield "ingest", image["image"], f"missing from {row['id']}: {image['reason']}"
