"""`standfirst run`: compute what stages lack."""

from argparse import Namespace

from standfirst.display import print_json, print_text, table
from standfirst.workspace import Workspace


def main(args: Namespace) -> None:
    workspace = Workspace.from_arguments(args)
    counts = workspace.run(plan := workspace.plan(), *args.stages)
    if args.json:
        print_json(counts)
        return
    rows = ([name, *stage.values()] for name, stage in counts.items())
    print_text(table(["stage", "computed", "reused", "failed"], rows))
    if "graph" in counts and (graph := plan.graph()):
        report = graph.report()
        scores = (
            "" if report["mrr"] is None else "; held-out MRR {mrr:.3f}, Hits@10 {hits_at_10:.3f}"
        )
        print_text(("graph: {entities:,} entities, {triples:,} triples" + scores).format(**report))
