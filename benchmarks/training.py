"""Training at MSMO's lengths. Run as a script, this file is what is timed."""

import json
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
from measure import assignments, measure, standfirst
from peak import share_of_peak, transformer_operations

BATCH, STEPS = 8, 3


def step(data: Path, scratch: Path):
    """Time a step of eight articles on BART-base, with the `paper` recipe's 32 tokens an image."""
    work = _paper_shards(data, scratch, 64)
    run = measure(sys.executable, __file__, "ours", work, "auto").working()
    share = share_of_peak(run.rows()[0]["operations"], run.seconds, "bf16")
    return run.figures() | {"share_of_peak": share}


def curve(data: Path, scratch: Path):
    """The losses of 40 steps of two articles, in the default precision and in fp32."""
    work = _paper_shards(data, scratch, 100)
    runs = (measure(sys.executable, __file__, "ours", work, p, 2, 39) for p in ("auto", "fp32"))
    ours, exact = (np.array(run.rows()[0]["losses"]) for run in runs)
    gaps = abs(ours / exact - 1)
    return {
        "means_of_ten": [
            losses.reshape(-1, 10).mean(1).round(3).tolist() for losses in (ours, exact)
        ],
        "relative_gap": {"mean": gaps.mean().round(4), "largest": gaps.max().round(4)},
    }


def batches(data: Path, scratch: Path, rounds: int):
    """Articles a second from the shards to the model's input, shuffled, on one thread."""
    work = _paper_shards(data, scratch, 1000)
    command = "env", "RAYON_NUM_THREADS=1", sys.executable, __file__, "batches", work
    rates = np.median([measure(*command).rows() for _ in range(rounds)], 0).round()
    return dict(zip(["first_thousand", "words_known"], rates.tolist(), strict=True))


def _paper_shards(data: Path, scratch: Path, articles: int) -> Path:
    """Real news with MSMO's images per article. A shallow BLIP-2 makes tokens of the real size."""
    import transformers as tf
    from scale import write_release

    write_release(scratch / "corpus", data, articles)
    import builders

    builders.save_clip(scratch / "clip")
    vision = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
    }
    config = tf.Blip2Config(
        vision_config=vision | {"initializer_range": 0.2}, qformer_config={"num_hidden_layers": 1}
    )
    tf.Blip2VisionModelWithProjection(config).save_pretrained(scratch / "blip2")
    tf.BlipImageProcessor(size={"height": 224, "width": 224}).save_pretrained(scratch / "blip2")
    models = f"vision.model={scratch / 'blip2'}", f"teacher.model={scratch / 'clip'}"
    settings = assignments([*models, "model.text=facebook/bart-base", "graph.epochs=1"])
    given = (
        "--corpus",
        scratch / "corpus",
        "--kg",
        data / "graphs/conceptnet100k",
        "--recipe",
        "paper",
    )
    standfirst("run", "teacher", "entities", *given, "--work", scratch / "work", *settings)
    return scratch / "work"


def _task(folder, *settings):
    from standfirst.data.store.work_folder import WorkFolder
    from standfirst.model.egms.task import SummaryTask
    from standfirst.model.egms.training_data import TrainingData
    from standfirst.workspace import Workspace

    pipeline = Workspace(WorkFolder.open(Path(folder), assignments=settings)).pipeline()
    pipeline.run("teacher", "entities")
    shards = pipeline.upstream.shards()
    return SummaryTask(shards, TrainingData.of(shards), pipeline.plan.recipe, None)


def _batches(folder):
    task = _task(folder)
    task.make = task.text.example_maker(task.recipe.model)  # with no word remembered yet
    for seed in range(2):
        order = np.random.default_rng(seed).permutation(len(task.data.train))
        started = time.perf_counter()
        for batch in np.array_split(order, len(order) // BATCH):
            task.examples("train", batch)
        print(len(order) / (time.perf_counter() - started))


def _ours(folder, precision, batch=BATCH, steps=STEPS):
    from standfirst.model.training.order import Step
    from standfirst.model.training.run_folder import RunFolder
    from standfirst.model.training.trainer import Trainer

    task = _task(folder, f"train.precision={precision}")
    trainer = Trainer(task, task.recipe.train, RunFolder(Path(folder, "run")))
    times, losses, operations = [], [], 0
    for indices in np.arange(int(batch) * (1 + int(steps))).reshape(-1, int(batch)):
        started, examples = time.perf_counter(), task.examples("train", indices)
        losses.append(round(trainer.step(Step("tuning", indices, 1, False), examples), 3))
        times.append(time.perf_counter() - started)
        for example in examples:
            shown = 33 * len(example.images)
            source = len(example.text) + shown
            passes = (
                transformer_operations(n, 768, 6) for n in (source, len(example.entities) + shown)
            )
            decoder = 2 * 768 * (12 * 768 * source + len(example.target) * (84 * 768 + 50_265))
            operations += 3 * (sum(passes) + decoder)
    figures = {"losses": losses, "operations": operations / len(times)}
    print(json.dumps(figures), median(times[1:]), sep="\n")


if __name__ == "__main__":
    {"ours": _ours, "batches": _batches}[sys.argv[1]](*sys.argv[2:])
