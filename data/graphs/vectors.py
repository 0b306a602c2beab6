"""Entity vectors that were trained elsewhere."""

import logging
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from standfirst.data.errors import StandfirstError, one_line
from standfirst.data.graphs.lines import cell_rows, malformed

log = logging.getLogger(__name__)


def read_vectors(path: Path, ids: list[str]) -> NDArray[np.float32]:
    """Return a vector for each id, from word2vec's text or an .npz of `ids` and `vectors`."""
    row_of = {entity: row for row, entity in enumerate(ids)}
    pairs = _npz(path) if path.suffix.lower() == ".npz" else _text(path)
    found = {row_of[entity]: vector for entity, vector in pairs if entity in row_of}
    if not found:
        raise StandfirstError(f"{path} has a vector for none of the graph's ids, such as {ids[0]}")
    if len(found) < len(ids):
        log.warning(
            f"{path} lacks {len(ids) - len(found):,} of the graph's entities: they get zeros"
        )
    vectors = np.zeros((len(ids), len(next(iter(found.values())))), np.float32)
    vectors[list(found)] = list(found.values())
    if not np.isfinite(vectors).all():
        raise StandfirstError(f"{path} holds numbers that are not finite")
    return vectors


def _npz(path: Path) -> Iterator[tuple[str, NDArray[Any]]]:
    try:
        with np.load(path) as arrays:
            yield from zip(map(str, arrays["ids"]), arrays["vectors"], strict=True)
    except (KeyError, ValueError, zipfile.BadZipFile) as error:
        raise StandfirstError(
            f"{path} must hold the arrays `ids` and `vectors`, of one length: {one_line(error)}"
        ) from None


def _text(path: Path) -> Iterator[tuple[str, NDArray[Any]]]:
    width = 0
    for number, cells in cell_rows(path):
        if number == 1 and len(cells) == 2 and all(map(str.isdecimal, cells)):
            continue  # word2vec's count and width
        try:
            vector = np.array(" ".join(cells[1:]).split(), np.float32)
        except ValueError:
            raise malformed(path, number, "an id and then numbers", cells) from None
        width = width or len(vector)
        if not width or len(vector) != width:
            raise malformed(path, number, f"an id and {width or 'its'} numbers", cells)
        yield cells[0], vector
