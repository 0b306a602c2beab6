import shutil

import pytest
from safetensors.torch import load_file, save_file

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
    weights = load_file(copy / "model.safetensors")
    save_file({k: v for k, v in weights.items() if k != "query_tokens"}, tmp_path / "fewer")
    (tmp_path / "fewer").replace(copy / "model.safetensors")
    with pytest.raises(ModelUnavailable, match="query_tokens"):
        load_pretrained("Blip2VisionModelWithProjection", copy)


def test_a_folder_without_its_tokenizer_is_an_error(models):
    with pytest.raises(ModelUnavailable, match="tokenizer"):
        load_tokenizer(models / "blip2")
