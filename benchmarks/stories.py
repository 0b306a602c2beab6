"""Does a trained model's pick depend on the images? `python benchmarks/stories.py WORK`

Scores the test split with EGMS's scorers alone: as it is, and then with each article's visual
tokens shuffled among its own images, and among all the images of the split.
"""

import json
import random
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from standfirst.data.store.work_folder import WorkFolder
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.egms.summarizer import EGMSSummarizer
from standfirst.model.metrics.statistics import interval, mean
from standfirst.model.training.run_folder import RunFolder
from standfirst.summarize import result_stages
from standfirst.workspace import Workspace


def main(folder: str):
    work = WorkFolder.open(Path(folder))
    checkpoint = Checkpoint.open(RunFolder(work.folder / work.run).best()[0][0])
    pipeline = Workspace(work).model_pipeline(checkpoint)
    pipeline.run(*result_stages(pipeline))
    shards, rng = pipeline.upstream.shards(), random.Random(0)
    labelled = [
        s for s in shards.labelled_samples(shards.corpus.split("test")) if s.labels.gold_images
    ]
    samples = [one.sample for one in labelled]
    pool = [tokens for sample in samples for tokens in sample.visual_tokens]
    generator = EGMSSummarizer(pipeline.plan.recipe, checkpoint)
    for name, tokens in {
        "as_they_are": lambda own: own,
        "shuffled_within_articles": lambda own: rng.sample(own, len(own)),
        "shuffled_across_articles": lambda own: rng.sample(pool, len(own)),
    }.items():
        shown = [replace(sample, visual_tokens=tokens(sample.visual_tokens)) for sample in samples]
        picks = zip(labelled, map(np.argmax, generator.image_scores(shown)), strict=True)
        hits = np.array(
            [
                100.0 * (s.sample.article.images[s.sample.images[i]] in s.labels.gold_images)
                for s, i in picks
            ]
        )
        print(json.dumps({name: {"ip": mean(hits), "interval": interval(hits)}}))


if __name__ == "__main__":
    main(sys.argv[1])
