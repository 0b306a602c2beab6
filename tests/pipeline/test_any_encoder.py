"""Visual tokens from encoders other than SigLIP, CLIP and BLIP-2."""

import io

import numpy as np
import pytest
import torch
import transformers as tf
from builders import photo, write_jsonl
from PIL import Image

from standfirst import open_stage
from standfirst.cli.demo import SAMPLE
from standfirst.pipeline.vision.any_encoder import AnyImageTower
from standfirst.runtime.weights import ModelUnavailable, model_folder

LAYERS = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
VIT = LAYERS | {"image_size": 32, "patch_size": 8, "intermediate_size": 32}
IMAGES = [
    Image.open(io.BytesIO(photo(seed, size))) for seed, size in [(0, (48, 40)), (1, (30, 70))]
]


def square():
    return tf.ViTImageProcessor(size={"height": 32, "width": 32})


def tower_of(folder, model, processor, precision="fp32"):
    model.eval().save_pretrained(folder)
    processor.save_pretrained(folder)
    return AnyImageTower(folder, precision, 2)


def tokens_of(tower):
    return tower([tower.pixels(image) for image in IMAGES])[0]


def quarters(patches):
    """From [images, 4, 4, width] to the means of the four corners, in reading order."""
    halves = slice(0, 2), slice(2, 4)
    return torch.stack([patches[:, r, c].mean((1, 2)) for r in halves for c in halves], 1)


@pytest.mark.parametrize(
    ("kind", "config"),
    [
        ("ViTForImageClassification", tf.ViTConfig(**VIT)),  # Its checkpoint has no pooler.
        ("Dinov2WithRegistersModel", tf.Dinov2WithRegistersConfig(**VIT)),
    ],
)
def test_a_transformer_gives_its_class_token_and_its_patches_by_cell(tmp_path, kind, config):
    model = getattr(tf, kind)(config)
    tokens = tokens_of(tower_of(tmp_path, model, square()))
    states = model.base_model(**square()(IMAGES, return_tensors="pt")).last_hidden_state
    torch.testing.assert_close(tokens[:, 0], states[:, 0])
    torch.testing.assert_close(tokens[:, 1:], quarters(states[:, -16:].view(2, 4, 4, -1)))


def test_a_resnet_gives_its_pooled_output_and_its_feature_map_by_cell(tmp_path):
    config = tf.ResNetConfig(embedding_size=8, hidden_sizes=[16, 32], depths=[1, 1])
    model = tf.ResNetForImageClassification(config)
    tokens = tokens_of(tower_of(tmp_path, model, square()))
    output = model.resnet(**square()(IMAGES, return_tensors="pt"))
    torch.testing.assert_close(tokens[:, 0], output.pooler_output.flatten(1))
    torch.testing.assert_close(
        tokens[:, 1:], quarters(output.last_hidden_state.permute(0, 2, 3, 1))
    )


@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_images_of_any_shape_share_a_batch_where_the_processor_keeps_shapes(tmp_path, precision):
    uncropped = tf.BitImageProcessor(size={"shortest_edge": 32}, do_center_crop=False)
    dino = tf.Dinov2Model(tf.Dinov2Config(**VIT))
    naflex = tf.Siglip2Model(tf.Siglip2Config(text_config=LAYERS, vision_config=LAYERS))
    for name, *parts in ("dino", dino, uncropped), ("naflex", naflex, tf.Siglip2ImageProcessor()):
        tokens = tokens_of(tower_of(tmp_path / name, *parts, precision))
        assert tokens.shape == (2, 5, 32) and not torch.allclose(*tokens)


def test_a_model_that_masks_patches_at_random_is_refused(tmp_path):
    with pytest.raises(ModelUnavailable, match="at random"):
        tower_of(tmp_path, tf.ViTMAEModel(tf.ViTMAEConfig(**VIT)), square())


def test_dinov2_alone_gives_the_tokens_beside_a_siglip_teacher(cli):
    images = [str(SAMPLE / f"images/{name}.jpg") for name in ("cat", "rocket")]
    corpus = write_jsonl("c.jsonl", [{"title": "A rocket", "text": "A cat.", "images": images}])
    given = "--corpus", corpus, "--set", "vision.model=facebook/dinov2-small"
    teacher = cli("export", "teacher", *given).json
    assert [np.argmax(teacher[name]) for name in ("lead", "title")] == [0, 1]
    folder = model_folder("facebook/dinov2-small", "vision.model")
    pixels = tf.AutoImageProcessor.from_pretrained(folder)(
        list(map(Image.open, images)), return_tensors="pt"
    )
    theirs = tf.AutoModel.from_pretrained(folder)(**pixels).pooler_output
    ours = torch.tensor(open_stage("vision")["tokens"].to_pylist())
    assert ours.shape == (2, 5, 384) and torch.cosine_similarity(ours[:, 0], theirs).min() > 0.99


def test_a_text_model_is_refused_as_an_encoder(cli, models):
    given = "--corpus", SAMPLE / "images/cat.jpg", "--set", f"vision.model={models / 'bart'}"
    assert "must be an image encoder" in cli("run", "vision", *given).error
