"""The models and the trainer on a bare GPU machine: no network, and few of our dependencies."""

import json
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[2]
# torch, torchvision and transformers; what they need themselves; and then what we add.
ALLOWED = {
    *"torch torchvision transformers tokenizers".split(),
    *"filelock huggingface-hub jinja2 markdown-it-py numpy pillow pyyaml safetensors tqdm".split(),
    *"pyarrow xxhash".split(),
}
RUN_WITHOUT = """
import runpy, socket, sys
sys.modules.update(dict.fromkeys(sys.argv[2:]))
def refuse(*_):
    raise SystemExit("the network was used")
socket.socket.connect = socket.getaddrinfo = refuse
runpy.run_path(sys.argv[1], run_name="__main__")
"""


def test_the_gpu_races_run_without_the_network_or_our_other_dependencies():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    absent = {re.match(r"[\w-]+", requirement)[0] for requirement in declared} - ALLOWED
    modules = [
        module
        for module, distributions in packages_distributions().items()
        if absent & {name.lower().replace("_", "-") for name in distributions}
    ]
    assert {"tensorboard", "spacy", "scipy"} <= set(modules)
    command = [sys.executable, "-c", RUN_WITHOUT, ROOT / "benchmarks/gpu.py", *modules]
    tiny = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, capture_output=True, text=True, env=tiny)
    assert done.returncode == 0, done.stderr
    _, *races = map(json.loads, done.stdout.splitlines())
    assert [race["race"] for race in races] == ["training", "decoding", "siglip", "blip-2"]
    assert "TensorBoard is not installed" in done.stderr
