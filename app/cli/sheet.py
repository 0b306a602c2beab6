"""`standfirst sheet`: the paper's human evaluation (Table 4), as a blind sheet for raters."""

import json
import random
from argparse import Namespace
from pathlib import Path

from standfirst.cli.compare import read_predictions
from standfirst.cli.reproduce import RESULTS, SYSTEMS
from standfirst.data.delimited import write_csv
from standfirst.data.errors import StandfirstError
from standfirst.data.store.atomic import atomic, write_json
from standfirst.data.store.keys import digest
from standfirst.display import print_json, print_text
from standfirst.workspace import Workspace

KEY = Path("reproduction/sheet-key.json")  # apart from the folder that raters get
RATINGS = ("coherence", "relevance", "image_relevance")
_LONGEST_CELL = 30_000  # Spreadsheets hold 32,767 characters.


def main(args: Namespace) -> None:
    workspace = Workspace.from_arguments(args)
    work = workspace.work.folder
    if not (work / RESULTS).exists():
        raise StandfirstError(f"{work} has no results to rate: run `standfirst reproduce` first")
    results = json.loads((work / RESULTS).read_bytes())
    outputs = {name: read_predictions(Path(results[name]["predictions"])) for name in SYSTEMS}
    workspace.run(plan := workspace.plan(), "ingest")
    corpus, rng = plan.ingested, random.Random(0)
    articles = [
        a
        for a in corpus.split(results["EGMS"]["split"]).articles()
        if (a.id, a.text_key) in outputs["EGMS"]
    ]
    rows, key = [["item", "title", "article", "summary", "image", *RATINGS]], {}
    for article in rng.sample(articles, min(args.articles, len(articles))):
        stored = {image.name: image for image in corpus.images_of(article)}
        for name in rng.sample(list(SYSTEMS), len(SYSTEMS)):
            output = outputs[name][article.id, article.text_key]
            # It starts with a letter, so that a spreadsheet does not take it for a number.
            item, picture = "item-" + digest(name, output)[:10], ""
            if output["image"] and results[name]["ip_scorer"] is not None:
                picture = f"images/{stored[output['image']].key}.jpg"
                with atomic(work / "ratings" / picture) as temporary:
                    stored[output["image"]].decode().save(temporary, "JPEG")
            rows.append(
                [
                    item,
                    article.title,
                    article.text[:_LONGEST_CELL],
                    output["summary"],
                    picture,
                    "",
                    "",
                    "",
                ]
            )
            key[item] = name
    earlier = json.loads((work / KEY).read_bytes()) if (work / KEY).exists() else {}
    write_json(work / KEY, earlier | key)
    # A sheet is never written over, since someone may be filling it in.
    if not (path := work / "ratings" / f"sheet-{digest(rows)[:8]}.csv").exists():
        write_csv(path, rows)
    if args.json:
        print_json({"sheet": path, "items": len(key)})
    else:
        print_text(f"{path}: give each rater a copy of its folder, to fill in from 1 to 5")
