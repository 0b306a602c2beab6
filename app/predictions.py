"""A model's output for a corpus, stored like a stage's rows so that a long evaluation resumes."""

from pathlib import Path

import pyarrow as pa

from standfirst.data.samples import Sample
from standfirst.data.store.atomic import locked
from standfirst.data.store.keys import digest
from standfirst.data.store.rows import key_array
from standfirst.data.store.shards import Store
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.interfaces import GeneratedSummary
from standfirst.pipeline.plan import Plan
from standfirst.runtime.weights import model_folder, model_identity
from standfirst.summarize import generate

_VERSION = 2
_SCHEMA = pa.schema({"key": pa.string(), "summary": pa.string(), "scores": pa.list_(pa.float32())})


def predictions(work: Path, plan: Plan, checkpoint: Checkpoint | None) -> list[GeneratedSummary]:
    """For each article of the plan's corpus, generating only what is not stored."""
    store, shards = _store(work, plan, checkpoint), plan.shards()
    with locked(store.folder / ".run", "waiting for another evaluation"):
        rows = store.rows()
        keys = list(map(_key, shards.samples(shards.corpus)))
        places = {key: index for index, key in enumerate(keys)}
        if missing := [index for key, index in places.items() if key not in rows]:
            from standfirst.model.egms.summarizer import EGMSSummarizer

            generator = EGMSSummarizer(plan.recipe, checkpoint)
            for window in generate(generator, shards, shards.corpus.take(missing)):
                made = [{"key": _key(sample), **vars(generated)} for sample, generated in window]
                store.commit(pa.RecordBatch.from_pylist(made, _SCHEMA))
    rows = store.rows()
    stored = rows.read(rows.locate(key_array(keys)), ["summary", "scores"])
    return [GeneratedSummary(**row) for row in stored]


def _store(work: Path, plan: Plan, checkpoint: Checkpoint | None) -> Store:
    recipe = plan.recipe
    settings = {"version": _VERSION, "decode": recipe.decode.model_dump(exclude={"batch_size"})}
    if checkpoint:
        inputs = {name: store.settings for name, store in plan.stores.items() if name != "teacher"}
        settings |= {"checkpoint": checkpoint.info.id, "inputs": inputs}
    else:
        text = model_identity(model_folder(recipe.model.text, "model.text"))
        settings |= {"model": recipe.model.model_dump() | {"text": text}}
    return Store(work, "predictions", settings)


def _key(sample: Sample) -> str:
    images = [sample.article.image_keys[index] for index in sample.images]
    seen = [(relevance.entities, relevance.in_story) for relevance in sample.relevances]
    return digest(sample.article.text_key, images, seen)
