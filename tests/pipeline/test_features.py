import io
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as tf
from builders import photo, write_jsonl
from PIL import Image

import standfirst
from standfirst.cli.demo import SAMPLE
from standfirst.runtime.weights import model_folder

SUMMARY = ["A cat looks up.", "It has green eyes."]


def features(cli, images, *settings):
    corpus = write_jsonl(
        "c.jsonl",
        [{"title": "A rocket", "text": "Coffee is hot.", "summary": SUMMARY, "images": images}],
    )
    options = [part for setting in settings for part in ("--set", setting)]
    teacher = cli("export", "teacher", "--corpus", corpus, *options).json
    return standfirst.open_stage("vision").to_pydict(), teacher


def reference_logits(folder, images, padding):
    model, processor = (
        tf.AutoModel.from_pretrained(folder),
        tf.AutoProcessor.from_pretrained(folder),
    )
    texts = [*SUMMARY, "A rocket", "Coffee is hot."]
    with torch.no_grad():
        logits = model(
            **processor(text=texts, images=images, padding=padding, return_tensors="pt")
        ).logits_per_text
        logits = (logits - getattr(model, "logit_bias", 0)).numpy()
    return {"summary": logits[:2].mean(0), "title": logits[2], "lead": logits[3]}


def test_the_q_former_and_clip_outputs_are_transformers_own(cli, models):
    for seed in range(3):
        Path(f"{seed}.jpg").write_bytes(photo(seed))
    images = [Image.open(io.BytesIO(photo(seed))) for seed in range(3)]
    settings = (
        f"vision.model={models / 'blip2'}",
        f"teacher.model={models / 'clip'}",
        "vision.precision=fp32",
    )
    vision, teacher = features(cli, ["0.jpg", "1.jpg", "2.jpg"], *settings)

    blip, seen = tf.Blip2VisionModelWithProjection.from_pretrained(models / "blip2"), []
    blip.qformer.register_forward_hook(lambda _, __, output: seen.append(output[0].detach()))
    blip(**tf.AutoImageProcessor.from_pretrained(models / "blip2")(images, return_tensors="pt"))
    assert seen[0].shape == (3, 32, 32) and (seen[0][0] - seen[0][1]).abs().max() > 0.01
    np.testing.assert_allclose(vision["tokens"], seen[0], atol=2e-3)
    for name, logits in reference_logits(models / "clip", images, True).items():
        np.testing.assert_allclose(teacher[name], logits, atol=0.05)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.05), ("auto", 1.5), ("bf16", 1.5)])
def test_real_siglip_gives_transformers_logits_and_sees_what_is_there(cli, precision, tolerance):
    paths = [str(SAMPLE / f"images/{name}.jpg") for name in ("cat", "rocket", "coffee")]
    vision, teacher = features(cli, paths, f"vision.precision={precision}")
    assert np.shape(vision["tokens"]) == (3, 5, 768)
    assert [np.argmax(teacher[name]) for name in ("summary", "title", "lead")] == [0, 1, 2]
    folder = model_folder("google/siglip-base-patch16-224", "")
    for name, logits in reference_logits(
        folder, list(map(Image.open, paths)), "max_length"
    ).items():
        np.testing.assert_allclose(teacher[name], logits, atol=tolerance)
