"""The prepared int8 model against the one that is quantised as it loads."""

import shutil
import subprocess
import sys

import pytest
import torch
import transformers as tf
from builders import tiny_bart
from library_story import TEXT

from standfirst.model.bart.beam_cache import BeamCache
from standfirst.model.bart.frozen import freeze, load_frozen_bart
from standfirst.model.bart.loading import load_bart
from standfirst.runtime.devices import has_int8

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(not has_int8(CPU), reason="needs AVX2")


@pytest.fixture
def folder(models, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return shutil.copytree(models / "bart", tmp_path / "bart")


@torch.inference_mode()
def logits(bart):
    ids = torch.arange(4, 44)
    source = bart.eval().encode(bart.embed(ids), torch.arange(len(ids)), [len(ids)])
    return BeamCache(bart, [source], 2, 9).step(torch.tensor([[2, 5]]), torch.tensor([[0, 0]]))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"scale_embedding": True},
        {"tie_word_embeddings": False},
        {"activation_function": "relu"},
    ],
)
def test_the_prepared_model_is_the_folders_model(folder, changes):
    config = tf.BartConfig.from_pretrained(folder, init_std=0.1, **changes)
    pretrained = tf.BartForConditionalGeneration(config)
    pretrained.final_logits_bias.normal_()
    pretrained.save_pretrained(folder)
    plain = load_bart(folder, tuned=False)
    exact = logits(plain.bart)
    freeze(plain.bart, "int8")
    assert (logits(plain.bart) - exact).norm() < 0.03 * exact.norm()
    for _ in "prepared", "cached":
        loaded = load_frozen_bart(folder, False, "int8", CPU)
        assert torch.equal(logits(loaded.bart), logits(plain.bart))
        assert loaded.generation == plain.generation
        assert loaded.bart.config.forces_bos == plain.bart.config.forces_bos
        assert loaded.tokenizer.encode("A flood.").ids == plain.tokenizer.encode("A flood.").ids


def test_other_weights_or_settings_in_the_same_folder_are_prepared_anew(folder):
    before = load_frozen_bart(folder, False, "int8", CPU)
    tiny_bart(before.bart.config.vocab_size, seed=5).save_pretrained(folder)
    assert not torch.equal(
        logits(load_frozen_bart(folder, False, "int8", CPU).bart), logits(before.bart)
    )
    (folder / "generation_config.json").write_text('{"max_length": 9}')
    assert load_frozen_bart(folder, False, "int8", CPU).generation["max_length"] == 9


def test_a_summary_from_a_warm_cache_imports_no_slow_library(folder, tmp_path):
    load_frozen_bart(folder, False, "int8", CPU)
    (tmp_path / "post.txt").write_text(TEXT)
    arguments = ["summarize", "post.txt", "--set", f"model.text={folder}"]
    code = f"""
import sys
from standfirst.cli.main import main
assert main({arguments}) == 0 and "torch" in sys.modules
sys.exit(" ".join({{"transformers", "pandas", "spacy", "pykeen"}} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
