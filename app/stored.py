"""Opening what a work folder holds, for programs: one stage's rows, or all of them joined."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from standfirst.data.batches import batched
from standfirst.data.records import Article, Labels
from standfirst.data.store.atomic import atomic, locked
from standfirst.data.store.cache import is_writable
from standfirst.data.store.keys import digest
from standfirst.data.store.rows import Rows
from standfirst.data.store.work_folder import WorkFolder
from standfirst.inputs import Location
from standfirst.pipeline.plan import RunOptions
from standfirst.pipeline.planner import Pipeline
from standfirst.workspace import Workspace

if TYPE_CHECKING:
    import datasets

_VERSION = 1  # of the joined table's layout
_ARTICLES_AT_ONCE = 128
_STRINGS = pa.list_(pa.string())
_OWN_COLUMNS = pa.schema(
    dict.fromkeys(["id", "split", "title", "text", "summary"], pa.string())
    | dict.fromkeys(["images", "image_keys", "captions", "gold_images"], _STRINGS)
)


def open_stage(stage: str, work: Location = "work") -> pa.Table:
    """Map a stage's rows for the work folder's corpus into memory. What is missing is computed."""
    workspace = _workspace(work)
    pipeline = workspace.pipeline_for([stage])
    workspace.run(pipeline, pipeline.stage(stage).name)
    upstream = pipeline.upstream
    if stage not in upstream.stores:
        return pa.table({})
    return upstream.rows(stage).table(upstream.statuses[stage].wanted)


def open_dataset(
    work: Location = "work", stages: Sequence[str] | None = None
) -> "datasets.Dataset":
    """Join the stages into a data set with a row an article. What is missing is computed.

    Each stage's columns are named `STAGE_COLUMN`. One that has a row an image gives a list, in the
    order of `images`. `stages` are stages or groups: by default, those that have run in the folder.
    """
    import datasets

    workspace = _workspace(work)
    pipeline = workspace.pipeline()
    if stages is None:
        stages = pipeline.wanted(filter(pipeline.plan.cache.has_run, pipeline.stages))
    workspace.run(pipeline, "ingest", *stages)
    if not is_writable(workspace.work.folder):
        return datasets.Dataset(pa.Table.from_batches(_joined(pipeline)))

    upstream, folder = pipeline.upstream, workspace.work.folder / "datasets/articles"
    rows = [(s.settings, upstream.statuses[n].listed.tobytes()) for n, s in upstream.stores.items()]
    decoded = {name: sorted(status.failures) for name, status in upstream.statuses.items()}
    path = folder / f"{digest(_VERSION, rows, decoded)}.arrow"
    with locked(folder / ".lock"):
        if not path.exists():
            for outdated in folder.glob("*.arrow"):
                outdated.unlink()
            _write(path, _joined(pipeline))
        return datasets.Dataset.from_file(str(path))


def _workspace(work: Location) -> Workspace:
    return Workspace(WorkFolder.open(Path(work)), RunOptions(workers=1))


def _write(path: Path, batches: Iterator[pa.RecordBatch]) -> None:
    first = next(batches)
    with atomic(path) as temporary, pa.ipc.new_stream(str(temporary), first.schema) as writer:
        writer.write_batch(first)
        for batch in batches:
            writer.write_batch(batch)


def _joined(pipeline: Pipeline) -> Iterator[pa.RecordBatch]:
    upstream, cap = pipeline.upstream, pipeline.plan.max_images
    stored = {name: rows for name in upstream.stores if len(rows := upstream.rows(name))}

    def shown(article: Article) -> list[int]:
        if "vision" in stored:
            return article.encoded_images(stored["vision"], cap)
        return list(range(len(article.images)))[:cap]

    for some in batched(upstream.corpus.labelled(), _ARTICLES_AT_ONCE):
        articles = [(article, labels, shown(article)) for article, labels in some]
        batch = pa.RecordBatch.from_pylist([_own_row(*one) for one in articles], _OWN_COLUMNS)
        for name, rows in stored.items():
            keys = [pipeline.stage(name).keys_for(upstream, *one) for one in articles]
            for column, values in _stage_columns(rows, keys).items():
                batch = batch.append_column(f"{name}_{column}", values)
        yield batch


def _own_row(article: Article, labels: Labels, images: list[int]) -> dict[str, Any]:
    row = vars(article) | vars(labels)
    for column in "images", "image_keys", "captions":
        row[column] = [row[column][index] for index in images]
    return row


def _stage_columns(rows: Rows, keys: list[Any]) -> dict[str, pa.Array]:
    """Gather a stage's rows: for each article one key, or a list of them, or None for no rows."""
    if keys[0] is None:
        return {}
    if isinstance(keys[0], str):
        taken = _take(rows, keys)
        return {name: taken[name] for name in taken.schema.names}
    taken = _take(rows, [key for of_article in keys for key in of_article])
    offsets = np.cumsum([0, *map(len, keys)], dtype=np.int32)
    return {name: pa.ListArray.from_arrays(offsets, taken[name]) for name in taken.schema.names}


def _take(rows: Rows, keys: list[str]) -> pa.RecordBatch:
    """Copy these rows. An absent one has empty lists, as a DataLoader cannot read None."""
    schema = rows.batches[0].schema
    blank: dict[str, list[Any]] = {
        field.name: [] for field in schema if pa.types.is_list(field.type)
    }
    absent = pa.RecordBatch.from_pylist([blank], schema)
    found = [rows.get(key) or absent for key in keys]
    return pa.concat_batches([absent[:0], *found]).drop_columns("key")
