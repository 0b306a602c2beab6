"""Training at MSMO's lengths. Run as a script, this file is one of the contestants."""

import json
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
from measure import assignments, measure, side_by_side, standfirst
from peak import share_of_peak, transformer_operations

BATCH, STEPS, PEER_BATCH = 8, 3, 2


def step(data: Path, scratch: Path, rounds: int):
    """Seconds for a step of eight articles on BART-base, with the `paper` recipe's 32 tokens an
    image. The official shape pads both encoder passes and the labels to 1,024, in fp32."""
    work = _paper_shards(data, scratch, 64)

    def contestant(name, *options):
        return measure(sys.executable, __file__, name, work, *options).working()

    figures, runs = side_by_side(
        rounds,
        ours=lambda _: contestant("ours", "auto"),
        official=lambda _: contestant("official").scaled(BATCH / PEER_BATCH),
    )
    operations, seconds = runs["ours"].rows()[0]["operations"], figures["ours"]["seconds"]
    return figures | {"share_of_peak": share_of_peak(operations, seconds, "bf16")}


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


def _official(_):
    import torch
    from transformers import BartForConditionalGeneration

    device = "cuda" if torch.cuda.is_available() else "cpu"
    bart = BartForConditionalGeneration.from_pretrained("facebook/bart-base").to(device).train()
    adam, times = torch.optim.Adam(bart.parameters(), 1e-5), []
    ids = torch.randint(4, 50_000, (PEER_BATCH, 1024), device=device)
    mask = (torch.arange(1024, device=device) < 900).expand_as(ids).long()
    for _ in range(2):
        started = time.perf_counter()
        text, entities = (bart.model.encoder(ids, mask)[0] for _ in range(2))
        loss = bart(encoder_outputs=[(text + entities) / 2], attention_mask=mask, labels=ids).loss
        loss.backward()
        loss.item()
        times.append(time.perf_counter() - started)
        adam.step()  # Not counted, since a step of more articles has no more of it.
        adam.zero_grad()
    print(times[-1])


if __name__ == "__main__":
    {"ours": _ours, "official": _official, "batches": _batches}[sys.argv[1]](*sys.argv[2:])
