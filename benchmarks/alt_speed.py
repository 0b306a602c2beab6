"""`standfirst caption` against the same model on other engines, each at its best settings.

A peer only describes, while our command also runs `ocr` and asks further questions of an image with
text. A peer is skipped unless its variables are set:

    OPENVINO_PYTHON, OPENVINO_MODEL    a Python with optimum-intel, and the exported model
    LLAMA_SERVER, LLAMA_MODEL          llama-server, and a folder with model.gguf and mmproj.gguf

OpenVINO needs an environment with optimum-intel, nncf and transformers 4.57. There, run
`optimum-cli export openvino --task image-text-to-text --weight-format fp16`, and alt_openvino.py.

llama.cpp must be built for the CPU: conda-forge's has no AVX, and takes five times as long. It is
fastest with the model in Q8_0 and the projector in bf16. In the projector, set
clip.vision.preproc_image_size to 0 with gguf-set-metadata, or an image becomes several tiles.
"""

import os
import shutil
import sys
from functools import partial
from pathlib import Path

from alt_text import held_out
from measure import measure, side_by_side, standfirst

IMAGES = 100
PEER_IMAGES = {"openvino": 100, "openvino_greedy": 32, "transformers": 16, "llama": 16}
_VARIABLES = {
    "openvino": ["OPENVINO_PYTHON", "OPENVINO_MODEL"],
    "llama": ["LLAMA_SERVER", "LLAMA_MODEL"],
    "transformers": [],
}
_BATCHES = {"openvino": 16, "transformers": 8, "llama": 8}


def race(data: Path, scratch: Path, rounds: int):
    """Race on full-size photos and the sites' images in turn. A slow peer's time is scaled."""
    photos = sorted((data / "coco/images").iterdir())
    pairs = zip(photos, held_out(data.glob("sites/*/images/*")), strict=False)
    images = [image for pair in pairs for image in pair][:IMAGES]
    (scratch / "images").mkdir()
    for image in images:
        shutil.copyfile(image, scratch / "images" / image.name)
    standfirst("caption", images[0])  # It prepares the model, once.

    def peer(name, _):
        engine, _, greedy = name.partition("_")
        count, listing = PEER_IMAGES[name], scratch / "listing"
        listing.write_text("".join(f"{image}\n" for image in images[:count]))
        command = peer_command(engine, listing, beams=1 if greedy else 3)
        return measure(*command, "--timed").scaled(IMAGES / count)

    available = [name for name in PEER_IMAGES if _is_available(name.partition("_")[0])]
    figures, runs = side_by_side(
        rounds,
        ours=lambda _: standfirst("caption", scratch / "images"),
        **{name: partial(peer, name) for name in available},
    )
    skipped = [name for name in PEER_IMAGES if name not in available]
    return figures | {"our_cpu_seconds": round(runs["ours"].cpu_seconds, 1), "skipped": skipped}


def fastest_peer_command(listing: Path):
    """Return a command that prints a caption for each image in a file of paths, with our beams."""
    return peer_command("openvino" if _is_available("openvino") else "transformers", listing)


def peer_command(engine: str, listing: Path, beams=3):
    """Return a peer's command, with a process of one thread for each core."""
    if engine == "transformers":
        from standfirst.data.settings.captions import CaptionSettings
        from standfirst.model.captioners import pretrained_folder

        model = pretrained_folder(CaptionSettings().pretrained)
    else:
        model = os.environ[f"{engine.upper()}_MODEL"]
    python = os.environ["OPENVINO_PYTHON"] if engine == "openvino" else sys.executable
    script = Path(__file__).with_name("alt_peers.py")
    options = "--beams", beams, "--batch", _BATCHES[engine], "--processes", os.cpu_count()
    return list(map(str, [python, script, engine, model, listing, *options]))


def _is_available(engine: str) -> bool:
    return all(map(os.environ.get, _VARIABLES[engine]))
