"""Races against transformers in bf16, on random weights: full size on a GPU, and tiny without.

Run it as a script. Loading and one round of warm-up are not timed.
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import gpu_workloads as workloads
from gpu_workloads import BOS, DEVICE, EOS, FULL, PAD, RandomTask, example

from standfirst.model.bart.beam_cache import StaticBeamCache
from standfirst.model.bart.beam_search import Search, beam_search
from standfirst.model.bart.frozen import freeze
from standfirst.model.training.order import Step
from standfirst.model.training.run_folder import RunFolder
from standfirst.model.training.trainer import Trainer
from standfirst.pipeline.vision.towers import ImageTower
from standfirst.runtime.precision import autocast

ROUNDS, TRAINED, DECODED, IMAGES = (5, 8, 32, 32) if FULL else (1, 2, 2, 2)
SEARCH = Search(beams=5, max_length=workloads.SUMMARY, length_penalty=2.0, no_repeat_ngram=3)


def training(scratch):
    """A step of EGMS. The peer pads both encoder passes and the labels to each batch's longest."""
    task = RandomTask(workloads.egms())
    trainer = Trainer(task, workloads.train_settings("bf16"), RunFolder(scratch))
    with trainer.curves:
        ours = _seconds(lambda batch: trainer.step(Step("tuning", np.arange(0), 1, False), batch))
    bart = workloads.pretrained_bart().to(DEVICE).train()
    adam = torch.optim.Adam(bart.parameters(), 1e-5, fused=True)

    def step(batch):
        text, mask = _padded([one.text + _in_place_of_images(one) for one in batch])
        shown = [one for one in batch if len(one.images)]
        entities = _padded([[BOS] * len(one.entities) + _in_place_of_images(one) for one in shown])
        labels, real = _padded([one.target for one in batch])
        with autocast("bf16", DEVICE):
            loss = bart(text, mask, labels=labels.masked_fill(~real, -100)).loss
            loss = loss + bart.model.encoder(*entities).last_hidden_state.mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(bart.parameters(), 1.0)
        adam.step()
        adam.zero_grad()

    return ours, _seconds(step)


def decoding(scratch):
    """Text alone, which is all that `generate` takes. Both write summaries of the full length."""
    model = workloads.egms().to(DEVICE)
    freeze(model.bart, "bf16")
    bart = workloads.pretrained_bart().to(DEVICE, torch.bfloat16)

    @torch.inference_mode()
    def ours(batch):
        with autocast("bf16", DEVICE):
            sources = [article.source for article in model.encode(batch, "none")]
            shortest = [SEARCH.max_length] * len(batch)
            beam_search(model.bart, sources, shortest, SEARCH, StaticBeamCache)

    def theirs(batch):
        text, mask = _padded([one.text for one in batch])
        bart.generate(
            text,
            attention_mask=mask.long(),
            num_beams=SEARCH.beams,
            min_length=SEARCH.max_length - 1,
            max_length=SEARCH.max_length,
            length_penalty=SEARCH.length_penalty,
            no_repeat_ngram_size=SEARCH.no_repeat_ngram,
            early_stopping=True,
            forced_bos_token_id=BOS,
            forced_eos_token_id=EOS,
        )

    return _seconds(ours, DECODED), _seconds(theirs, DECODED)


def vision(kind, scratch):
    """From pixels in the host's memory to tokens there."""
    model = workloads.save_encoder(kind, scratch).to(DEVICE, torch.bfloat16)
    tower, pixels = ImageTower(scratch, "bf16", 2), list(workloads.pixels(IMAGES))

    @torch.inference_mode()
    def theirs(_):
        batch = torch.stack(pixels).to(DEVICE).bfloat16()
        workloads.transformers_tokens(model, batch).float().cpu()

    return _seconds(lambda _: tower(pixels)), _seconds(theirs)


def _in_place_of_images(one):
    return [BOS] * (len(one.images) * (1 + workloads.VISUAL[0]))


def _padded(sequences):
    ids = pad_sequence(list(map(torch.tensor, sequences)), True, PAD).to(DEVICE)
    return ids, ids != PAD


def _seconds(work, articles=TRAINED):
    """Return the median time of a round. Each has new articles, and so new lengths."""
    times = []
    for numbers in np.arange((1 + ROUNDS) * articles).reshape(-1, articles):
        batch = [example(number) for number in numbers]
        started = time.perf_counter()
        work(batch)
        if FULL:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return median(times[1:])


def main():
    device = torch.cuda.get_device_name() if FULL else "the CPU, at tiny size"
    print(json.dumps({"device": device, "torch": torch.__version__}), flush=True)
    races = {
        "training": training,
        "decoding": decoding,
        "siglip": lambda scratch: vision("siglip", scratch),
        "blip-2": lambda scratch: vision("blip-2", scratch),
    }
    for name, race in races.items():
        with tempfile.TemporaryDirectory() as scratch:
            ours, theirs = race(Path(scratch))
        figures = {"ours": ours, "transformers": theirs, "times_ours": theirs / ours}
        rounded = {key: round(value, 4) for key, value in figures.items()}
        print(json.dumps({"race": name, **rounded}), flush=True)


if __name__ == "__main__":
    main()
