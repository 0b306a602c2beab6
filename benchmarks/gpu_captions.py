"""Captions against transformers' `generate` in bf16, on a random model of SmolVLM-500M's size.

Run it as a script; without a GPU the model is tiny. Both sides start from tiles in the host's
memory, and end with text of the same number of tokens. Loading and one round are not timed.
"""

import json
import sys
import timeit
from pathlib import Path
from statistics import median

import numpy as np
import torch

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import gpu_captioner as workload
from gpu_workloads import DEVICE, FULL

from standfirst.model.alt_text.decoding import LENGTH_PENALTY
from standfirst.model.alt_text.smolvlm.export import export
from standfirst.model.alt_text.smolvlm.model import SmolVLM
from standfirst.model.alt_text.vision_language import chat_prompt

ROUNDS, BATCHES, TOKENS = (3, (16, 128), 24) if FULL else (1, (2,), 4)
BEAMS, QUESTION = 3, workload.question(14)


def ours(model, tiles):
    prompts, starts = [model.prompt(QUESTION)] * len(tiles), [""] * len(tiles)
    return model.answers(model.see(tiles), prompts, starts, workload.Endless(), BEAMS, TOKENS)


def theirs(network, processor, tiles):
    """Its pixels are normalised on the device, as ours are, and its prompt is tokenised once."""
    one = processor(text=chat_prompt(processor, QUESTION), images=tiles[:1], return_tensors="pt")
    prompts = one["input_ids"].to(DEVICE).repeat(len(tiles), 1)
    pixels = torch.from_numpy(np.stack(list(map(np.asarray, tiles)))).to(DEVICE)
    tokens = network.generate(
        input_ids=prompts,
        attention_mask=torch.ones_like(prompts),
        pixel_values=(pixels.permute(0, 3, 1, 2)[:, None] / 127.5 - 1).bfloat16(),
        num_beams=BEAMS,
        length_penalty=LENGTH_PENALTY,
        min_new_tokens=TOKENS,
        max_new_tokens=TOKENS,
    )
    return processor.batch_decode(tokens[:, prompts.shape[1] :], skip_special_tokens=True)


def _seconds(work, *arguments):
    def finished():
        work(*arguments)
        if FULL:
            torch.cuda.synchronize()

    return median(timeit.repeat(finished, "gc.enable()", repeat=1 + ROUNDS, number=1)[1:])


def main():
    device = torch.cuda.get_device_name() if FULL else "the CPU, at tiny size"
    print(json.dumps({"device": device, "torch": torch.__version__}), flush=True)
    network, processor = workload.network(), workload.processor()
    model = SmolVLM(export(network, processor, "bf16"), "bf16", DEVICE)
    network.to(DEVICE, torch.bfloat16)
    for images in BATCHES:
        tiles = workload.tiles(images)
        figures = {
            "ours": _seconds(ours, model, tiles),
            "of_which_seeing": _seconds(model.see, tiles),
            "transformers": _seconds(theirs, network, processor, tiles),
        }
        figures["times_ours"] = figures["transformers"] / figures["ours"]
        rounded = {key: round(value, 4) for key, value in figures.items()}
        print(json.dumps({"race": "captions", "images": images, **rounded}), flush=True)


if __name__ == "__main__":
    main()
