"""SmolVLM on other engines: `alt_peers.py ENGINE MODEL LISTING` prints a caption for each image.

It imports nothing of ours, since OpenVINO's exporter needs an environment of its own. Every engine
gets our prompt, tile and limit on tokens, and stops at the first full stop, as we do.
"""

import argparse
import base64
import io
import json
import multiprocessing
import os
import socket
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from PIL import Image, ImageOps

QUESTION = "Provide a one-sentence caption for the provided image."
SIDE, MOST_TOKENS, LENGTH_PENALTY = 512, 36, 0.5


def tile(path):
    image = Image.open(path)
    image.draft(None, (SIDE, SIDE))
    return ImageOps.exif_transpose(image).convert("RGB").resize((SIDE, SIDE), Image.LANCZOS)


@contextmanager
def transformers_engine(options):
    import torch
    from transformers import AutoModelForImageTextToText

    torch.set_num_threads(options.threads)
    model = AutoModelForImageTextToText.from_pretrained(options.model, dtype=torch.bfloat16)
    yield _generator(model, options)


@contextmanager
def openvino_engine(options):
    sys.modules["openvino_telemetry"] = None  # OpenVINO then uses its own stub.
    import torch
    from optimum.intel import OVModelForVisualCausalLM

    torch.set_num_threads(1)
    settings = {"INFERENCE_NUM_THREADS": options.threads, "ENABLE_CPU_PINNING": False}
    model = OVModelForVisualCausalLM.from_pretrained(options.model, ov_config=settings)
    encode = model.get_vision_embeddings

    def encode_once(pixel_values, input_ids, **kwargs):
        """Encode an image once and alone, where optimum would encode a copy for each beam."""
        if input_ids.shape[1] == 1:
            return None
        images = pixel_values[:: options.beams].split(1)
        features = [torch.tensor(encode(image, input_ids)) for image in images]
        return torch.cat(features).repeat_interleave(options.beams, 0)

    model.get_vision_embeddings = encode_once
    yield _generator(model, options)


def _generator(model, options):
    from transformers import AutoProcessor

    processor = AutoProcessor.from_pretrained(options.model)
    processor.image_processor.do_image_splitting = processor.image_processor.do_resize = False
    content = [{"type": "image"}, {"type": "text", "text": QUESTION}]
    chat = [{"role": "user", "content": content}]
    prompt = processor.apply_chat_template(chat, add_generation_prompt=True)
    ends = processor.tokenizer.convert_tokens_to_ids(["<end_of_utterance>", "."])
    search = {"num_beams": options.beams, "max_new_tokens": MOST_TOKENS, "eos_token_id": ends}
    if options.beams > 1:
        search |= {"length_penalty": LENGTH_PENALTY, "early_stopping": True}

    def caption(paths):
        captions = []
        for start in range(0, len(paths), options.batch):
            images = [[tile(path)] for path in paths[start : start + options.batch]]
            inputs = processor(text=[prompt] * len(images), images=images, return_tensors="pt")
            del inputs["pixel_attention_mask"]  # Nothing is padded.
            answers = model.generate(**inputs, **search)[:, inputs["input_ids"].shape[1] :]
            captions += processor.batch_decode(answers, skip_special_tokens=True)
        return captions

    return caption


@contextmanager
def llama_engine(options):
    """Ask llama.cpp's server, which has no beams. MODEL holds model.gguf and mmproj.gguf."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {
        "--model": Path(options.model, "model.gguf"),
        "--mmproj": Path(options.model, "mmproj.gguf"),
        "--host": "127.0.0.1",
        "--port": port,
        "--threads": options.threads,
        "--parallel": options.batch,
        "--ctx-size": 256 * options.batch,
        "--cache-ram": 0,
    }
    command = [os.environ["LLAMA_SERVER"], "--offline", "--no-warmup", "--log-disable"]
    command += [str(part) for setting in settings.items() for part in setting]
    local = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path):
        tile(path).save(file := io.BytesIO(), "BMP")
        url = f"data:image/bmp;base64,{base64.b64encode(file.getvalue()).decode()}"
        content = [
            {"type": "image_url", "image_url": {"url": url}},
            {"type": "text", "text": QUESTION},
        ]
        chat = [{"role": "user", "content": content}]
        body = {"messages": chat, "max_tokens": MOST_TOKENS, "temperature": 0, "stop": ["."]}
        address = f"http://127.0.0.1:{port}/v1/chat/completions"
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(address, json.dumps(body).encode(), headers)
        with local.open(request) as response:
            return json.load(response)["choices"][0]["message"]["content"]

    def is_ready():
        with suppress(OSError), local.open(f"http://127.0.0.1:{port}/health"):
            return True
        return False

    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            while not is_ready():
                if server.poll() is not None:
                    raise RuntimeError(f"llama.cpp's server ended with {server.returncode}")
                time.sleep(0.05)
            with ThreadPoolExecutor(options.batch) as threads:
                yield lambda paths: list(threads.map(ask, paths))
        finally:
            server.terminate()


ENGINES = {"transformers": transformers_engine, "openvino": openvino_engine, "llama": llama_engine}


def caption_share(options, paths):
    """Return one process's captions, and its seconds after loading."""
    with ENGINES[options.engine](options) as caption:
        started = time.perf_counter()
        return caption(paths), time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=ENGINES)
    parser.add_argument("model")
    parser.add_argument("listing", type=Path, help="a file with an image's path on each line")
    for name in "--beams", "--batch", "--processes", "--threads":
        parser.add_argument(name, type=int, default=1)
    parser.add_argument("--timed", action="store_true", help="end with the seconds after loading")
    options = parser.parse_args()
    paths = options.listing.read_text().splitlines()
    count = min(options.processes, len(paths))
    with multiprocessing.get_context("fork").Pool(count) as pool:
        shares = pool.map(partial(caption_share, options), [paths[n::count] for n in range(count)])
        pool.close()
        pool.join()  # so that the workers' CPU time counts
    for number in range(len(paths)):
        captions, _ = shares[number % count]
        print(" ".join(captions[number // count].split()))
    if options.timed:
        print(max(seconds for _, seconds in shares))


if __name__ == "__main__":
    main()
