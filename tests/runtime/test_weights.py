import json
import shutil
from fnmatch import fnmatch

import huggingface_hub
import pytest
from safetensors.torch import load_file, save_file

from standfirst.runtime import weights
from standfirst.runtime.weights import (
    ModelUnavailable,
    load_pretrained,
    load_tokenizer,
    model_folder,
    model_identity,
)


def test_a_models_identity_is_its_content_and_not_its_place(models, tmp_path):
    copy = shutil.copytree(models / "clip", tmp_path / "copy")
    assert (
        model_identity(copy)
        == model_identity(models / "clip")
        != model_identity(models / "other-clip")
    )


def test_a_model_that_cannot_be_had_is_named_with_the_way_out():
    with pytest.raises(ModelUnavailable, match=r"/no/such/model.*--set vision\.model=FOLDER"):
        model_folder("/no/such/model", "vision.model")


def test_missing_weights_are_an_error(models, tmp_path):
    copy = shutil.copytree(models / "blip2", tmp_path / "copy")
    saved = load_file(copy / "model.safetensors")
    save_file({k: v for k, v in saved.items() if k != "query_tokens"}, tmp_path / "fewer")
    (tmp_path / "fewer").replace(copy / "model.safetensors")
    with pytest.raises(ModelUnavailable, match="query_tokens"):
        load_pretrained("Blip2VisionModelWithProjection", copy)


def test_a_folder_without_its_tokenizer_is_an_error(models):
    with pytest.raises(ModelUnavailable, match="tokenizer"):
        load_tokenizer(models / "blip2")


def test_changing_a_models_mode_fetches_no_kernel(models):
    assert not load_pretrained("BartForConditionalGeneration", models / "bart").train().use_kernels


def test_code_that_comes_with_a_model_is_never_run(models, tmp_path):
    copy = shutil.copytree(models / "bart", tmp_path / "copy")
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "code.A", "AutoModel": "code.B"}}
    (copy / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelUnavailable, match="custom code"):
        load_pretrained("AutoModel", copy)


def test_a_cached_model_needs_no_request_and_its_chat_template_is_among_its_files(
    monkeypatch, tmp_path
):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    folder, real, calls = model_folder(name, "model.text"), huggingface_hub.snapshot_download, []

    def snapshot(*arguments, **options):
        calls.append(options)
        return real(*arguments, **options)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert model_folder(name, "model.text") == model_folder(name, "model.text") == folder
    (call,) = calls
    assert call["local_files_only"]
    assert any(fnmatch("chat_template.jinja", pattern) for pattern in call["allow_patterns"])


def test_a_remembered_folder_is_not_used_once_the_hubs_cache_has_changed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    current = tmp_path / "refs/main"
    current.parent.mkdir()
    monkeypatch.setattr(
        weights, "_hub_folder", lambda *_: tmp_path / "snapshots" / current.read_text()
    )
    for revision in "first", "second":
        (tmp_path / "snapshots" / revision).mkdir(parents=True)
        current.write_text(revision)
        assert model_folder("some/model", "model.text").name == revision
