"""The paper's human evaluation (Table 4): a blind sheet for raters, and its tally."""

import json
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from standfirst.data.delimited import read_delimited, write_csv
from standfirst.data.errors import BadInput, StandfirstError
from standfirst.data.images import StoredImage
from standfirst.data.store.atomic import atomic, write_json
from standfirst.data.store.keys import digest
from standfirst.evaluate.comparison import read_predictions
from standfirst.reproduce.experiments import RESULTS, SYSTEMS
from standfirst.workspace import Workspace

RATINGS = ("coherence", "relevance", "image_relevance")
_KEY = Path("reproduction/sheet-key.json")  # apart from the folder that raters get
_LONGEST_CELL = 30_000  # Spreadsheets hold 32,767 characters.


def write_sheet(workspace: Workspace, count: int) -> tuple[Path, int]:
    """Write every system's output for `count` articles. Return the sheet, and its items' number."""
    work = workspace.work.folder
    if not (work / RESULTS).exists():
        raise StandfirstError(f"{work} has no results to rate: run `standfirst reproduce` first")
    results = json.loads((work / RESULTS).read_bytes())
    # By their folders' names, since the work folder may have moved.
    folders = {name: Path(results[name]["predictions"]).parent.name for name in SYSTEMS}
    outputs = {name: read_predictions(work / "evaluations" / folders[name]) for name in SYSTEMS}
    pipeline = workspace.pipeline()
    workspace.run(pipeline, "ingest")
    corpus, rng = pipeline.upstream.corpus.split(results["EGMS"]["split"]), random.Random(0)
    articles = [a for a in corpus.articles() if (a.id, a.text_key) in outputs["EGMS"]]

    rows, key = [["item", "title", "article", "summary", "image", *RATINGS]], {}
    for article in rng.sample(articles, min(count, len(articles))):
        images = {image.name: image for image in corpus.images_of(article)}
        for name in rng.sample(list(SYSTEMS), len(SYSTEMS)):
            output = outputs[name][article.id, article.text_key]
            # It starts with a letter, so that a spreadsheet does not take it for a number.
            item, picture = "item-" + digest(name, output)[:10], ""
            if output["image"] and results[name]["ip_scorer"] is not None:
                picture = _save_picture(images[output["image"]], work / "ratings")
            shown = [article.title, article.text[:_LONGEST_CELL], output["summary"], picture]
            rows.append([item, *shown, *("" for _ in RATINGS)])
            key[item] = name
    earlier = json.loads((work / _KEY).read_bytes()) if (work / _KEY).exists() else {}
    write_json(work / _KEY, earlier | key)
    path = work / "ratings" / f"sheet-{digest(rows)[:8]}.csv"
    if not path.exists():  # Someone may be filling it in.
        write_csv(path, rows)
    return path, len(key)


def tally(work: Path, sheets: Sequence[Path]) -> dict[str, dict[str, float | None]]:
    """Average the filled sheets' ratings by system and aspect."""
    if not (work / _KEY).exists():
        raise StandfirstError(
            f"{work / _KEY} does not exist: give the --work folder that made the sheet"
        )
    key, given = json.loads((work / _KEY).read_bytes()), defaultdict(list)
    for path in sheets:
        try:
            for system, aspect, rating in _ratings(path, key):
                given[system, aspect].append(rating)
        except BadInput as error:
            raise StandfirstError(f"{path}: {error}") from None
    means: dict[str, dict[str, float | None]] = {}
    for system in SYSTEMS:
        ratings = {aspect: given[system, aspect] for aspect in RATINGS}
        means[system] = {
            aspect: fmean(marks) if marks else None for aspect, marks in ratings.items()
        }
        means[system]["ratings"] = sum(map(len, ratings.values()))
    return means


def _save_picture(image: StoredImage, folder: Path) -> str:
    name = f"images/{image.key}.jpg"
    with atomic(folder / name) as temporary:
        image.decode().save(temporary, "JPEG")
    return name


def _ratings(path: Path, key: dict[str, str]) -> Iterator[tuple[str, str, float]]:
    def names(cells: list[str]) -> list[str]:
        return [re.sub(r"[ -]", "_", cell.strip().lower()) for cell in cells]

    wanted = {"item", *RATINGS}
    rows = read_delimited(path, lambda cells: len(wanted.intersection(names(cells))))
    header = names(next(rows, (0, []))[1])
    if missing := sorted(wanted.difference(header)):
        raise BadInput(f"it has no column {missing[0]}")
    for number, cells in rows:
        row = dict(zip(header, map(str.strip, cells), strict=False))
        if (item := row.get("item", "").lower()) not in key:
            raise BadInput(f"line {number}: '{item}' is no item of this work folder's sheets")
        for aspect in RATINGS:
            if text := row.get(aspect):
                if not re.fullmatch(r"[1-4]([.,]\d+)?|5([.,]0+)?", text):
                    raise BadInput(f"line {number}: {aspect} is '{text}', not a number from 1 to 5")
                yield key[item], aspect, float(text.replace(",", "."))
