"""`standfirst tally`: Table 4, from the sheets that raters have filled in."""

import json
import re
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from standfirst.cli.reproduce import SYSTEMS
from standfirst.cli.sheet import KEY, RATINGS
from standfirst.data.delimited import read_delimited
from standfirst.data.errors import BadInput, StandfirstError
from standfirst.display import print_json, print_text, table
from standfirst.workspace import Workspace


def main(args: Namespace) -> None:
    key_file = Workspace.from_arguments(args).work.folder / KEY
    if not key_file.exists():
        raise StandfirstError(
            f"{key_file} does not exist: give the --work folder that made the sheet"
        )
    key, given = json.loads(key_file.read_bytes()), defaultdict(list)
    for path in args.sheets:
        try:
            for system, aspect, rating in _ratings(path, key):
                given[system, aspect].append(rating)
        except BadInput as error:
            raise StandfirstError(f"{path}: {error}") from None
    tally = {
        system: {
            aspect: fmean(given[system, aspect]) if given[system, aspect] else None
            for aspect in RATINGS
        }
        | {"ratings": sum(len(given[system, aspect]) for aspect in RATINGS)}
        for system in SYSTEMS
    }
    rows = ([system, *means.values()] for system, means in tally.items())
    print_json(tally) if args.json else print_text(table(["", *RATINGS, "ratings"], rows))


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
