"""SigLIP compiled for a CPU, against transformers' own."""

import json
import logging
import shutil
import string

import numpy as np
import pytest
import torch
import transformers as tf
from builders import write_jsonl
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from standfirst.cli.demo import SAMPLE
from standfirst.data.recipe import Recipe
from standfirst.pipeline.vision import siglip_export
from standfirst.pipeline.vision.compiled_siglip import CompiledImageTower
from standfirst.pipeline.vision.siglip_inputs import tokenizer
from standfirst.pipeline.vision.towers import ImageTower
from standfirst.runtime.compiled.engine import arithmetic, can_compile
from standfirst.runtime.processors import gpu_count
from standfirst.runtime.weights import load_tokenizer, model_folder

pytestmark = pytest.mark.skipif(not can_compile() or gpu_count() > 0, reason="needs a bare x86 CPU")
WATCHED = """
import json, sys
from standfirst.cli.main import main
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and print(event))
main(sys.argv[1:])
print(json.dumps([name for name, module in sys.modules.items() if module]))
"""


@pytest.fixture(scope="module")
def siglip():
    return model_folder(Recipe().vision.model, "vision.model")


def cosines(first, second):
    return torch.cosine_similarity(torch.as_tensor(first), torch.as_tensor(second), dim=-1)


def test_tokens_keep_their_direction_on_photos_that_set_no_range(siglip, test_data):
    paths = sorted((test_data / "coco/images").iterdir())[40:44]
    images = [Image.open(path).convert("RGB") for path in paths]
    outputs = [
        tower([tower.pixels(image) for image in images])
        for tower in (CompiledImageTower(siglip, 2), ImageTower(siglip, "fp32", 2))
    ]
    for compiled, exact in zip(*outputs, strict=True):
        assert cosines(compiled, exact).mean() > 0.99


def test_an_images_tokens_are_the_same_in_any_batch(siglip):
    tower = CompiledImageTower(siglip, 2)
    names = "cat", "rocket", "coffee"
    pixels = [tower.pixels(Image.open(SAMPLE / f"images/{name}.jpg")) for name in names]
    alone = np.concatenate([tower([one])[0] for one in pixels])
    assert np.array_equal(tower(pixels)[0], alone)


def test_a_model_that_int8_harms_stays_in_floats(tmp_path, monkeypatch, caplog):
    layers = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1}
    layers["num_attention_heads"] = 2
    torch.manual_seed(0)
    config = tf.SiglipConfig(text_config=layers, vision_config=layers | {"image_size": 48})
    tf.SiglipModel(config).save_pretrained(tmp_path)
    size = {"height": 48, "width": 48}
    tf.SiglipImageProcessor(size=size, image_mean=[0.2, 0.4, 0.6]).save_pretrained(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(siglip_export, "_LEAST_COSINE", 2)
    monkeypatch.setattr(logging.getLogger("standfirst"), "propagate", True)
    compiled, exact = CompiledImageTower(tmp_path, 0), ImageTower(tmp_path, "fp32", 0)
    assert compiled.network.details["precision"] == arithmetic().floats
    assert "int8 does not suit" in caplog.text
    image = Image.open(SAMPLE / "images/cat.jpg")
    tokens = [tower([tower.pixels(image)])[0] for tower in (compiled, exact)]
    assert tokens[0].shape == (1, 1, 32) and cosines(*tokens) > 0.999


@pytest.fixture(scope="module")
def tokenizers(siglip, tmp_path_factory):
    """Ours, ours for a tokenizer that it does not know, and transformers'."""
    other = tmp_path_factory.mktemp("tokenizer")
    for name in "spiece.model", "tokenizer_config.json":
        shutil.copy(siglip / name, other)
    config = json.loads((other / "tokenizer_config.json").read_text())
    del config["do_lower_case"]
    (other / "tokenizer_config.json").write_text(json.dumps(config))
    return tokenizer(siglip, 16), tokenizer(other, 16), load_tokenizer(siglip)


@given(st.lists(st.text(string.printable + "éß’—日本😀\xa0") | st.just("</s>")).map(" ".join))
def test_texts_get_transformers_ids(tokenizers, text):
    ours, unknown, theirs = tokenizers
    options = {"padding": "max_length", "truncation": True, "split_special_tokens": True}
    assert ours(text) == unknown(text) == theirs(text, max_length=16, **options)["input_ids"]


def test_once_prepared_no_torch_telemetry_or_network_is_used(cli, spawn):
    article = {"title": "A cat", "text": "It sits.", "images": [str(SAMPLE / "images/cat.jpg")]}
    command = "run", "teacher", "ocr", "--corpus", write_jsonl("c.jsonl", [article])
    assert cli(*command).status == 0
    out, err = spawn(*command, "--work", "other", before=("-c", WATCHED)).communicate()
    modules = set(json.loads(out.splitlines()[-1]))
    assert "openvino" in modules, err
    assert not modules & {"torch", "transformers", "openvino_telemetry"}
    assert "socket." not in out
