"""Our way of running an image-text-to-text model, against transformers' own."""

import io
import re
from types import SimpleNamespace

import builders
import pytest
import torch
import transformers as tf
from PIL import Image

from standfirst.data.errors import StandfirstError
from standfirst.data.images import StoredImage
from standfirst.data.recipe import Recipe
from standfirst.data.samples import Shards
from standfirst.data.settings.captions import CaptionSettings
from standfirst.data.store.keys import digest_bytes
from standfirst.model.alt_text.captioner import DESCRIBE, PreparedImage, PretrainedCaptioner
from standfirst.model.alt_text.task import LoraTask
from standfirst.model.alt_text.vision_language import VisionLanguageModel
from standfirst.model.caption_data import CaptionData

PHOTOS = [Image.open(io.BytesIO(builders.photo(seed))) for seed in range(3)]


class Anything:
    def allows(self, text):
        return True

    def is_complete(self, text):
        return False


@pytest.mark.parametrize("beams", [1, 3])
def test_padded_batches_on_kept_features_answer_as_transformers_does_one_by_one(models, beams):
    model = VisionLanguageModel(models / "smolvlm", "fp32")
    prompts = [model.prompt(question) for question in ("Why?", "A red square lies on sand", "A")]
    ours = model.answers(list(map(model.see, PHOTOS)), prompts, [""] * 3, Anything(), beams, 6)

    processor = tf.AutoProcessor.from_pretrained(models / "smolvlm")
    network = tf.AutoModelForImageTextToText.from_pretrained(models / "smolvlm")
    search = {"num_beams": beams, "length_penalty": 0.5}
    for photo, prompt, answers in zip(PHOTOS, prompts, ours, strict=True):
        untiled = {"do_image_splitting": False, "do_resize": False}
        inputs = processor(text=prompt, images=[photo], return_tensors="pt", **untiled)
        tokens = network.generate(**inputs, max_new_tokens=6, **search)
        answer = tokens[0, inputs["input_ids"].shape[1] :]
        assert answers[0] == processor.decode(answer, skip_special_tokens=True).strip()


def save_llava(folder):
    tokenizer = builders.caption_tokenizer()
    images = tf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=builders.SQUARE)
    options = {"chat_template": builders.CHAT_TEMPLATE, "num_additional_image_tokens": 1}
    tf.LlavaProcessor(images, tokenizer, 8, "default", **options).save_pretrained(folder)
    config = tf.LlavaConfig(
        vision_config=builders.VISION | {"model_type": "clip_vision_model"},
        text_config=builders.tiny_llama(tokenizer),
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
    )
    tf.LlavaForConditionalGeneration(config).save_pretrained(folder)


def save_blip(folder):
    """It takes no question, and writes in lower case."""
    words = "[PAD] [UNK] [CLS] [SEP] [MASK] a red dog runs .".split()
    tokenizer = tf.BertTokenizer({word: index for index, word in enumerate(words)})
    tf.BlipProcessor(tf.BlipImageProcessor(size=builders.SQUARE), tokenizer).save_pretrained(folder)
    ids = {"vocab_size": len(words), "bos_token_id": 2, "sep_token_id": 3, "eos_token_id": 2}
    config = tf.BlipConfig(text_config=builders.TOWER | ids, vision_config=builders.VISION)
    tf.BlipForConditionalGeneration(config).save_pretrained(folder)


@pytest.mark.parametrize("save", [save_llava, save_blip])
def test_other_families_of_model_keep_the_same_rules(save, tmp_path):
    torch.manual_seed(0)
    save(tmp_path)
    captioner = PretrainedCaptioner.load(tmp_path, CaptionSettings(max_characters=40))
    captions = captioner([PreparedImage(photo, []) for photo in PHOTOS])
    assert len(captions) == 3
    assert all(re.fullmatch(r"[A-Z][A-Za-z ]{,38}\.", text) for text in captions), captions


@pytest.mark.parametrize("save", [builders.save_smolvlm, save_llava])
def test_the_tuning_loss_is_transformers_own_on_the_answer_alone(save, tmp_path):
    """A new adapter changes nothing, so the loss is the pretrained model's."""
    save(tmp_path)
    recipe = Recipe().changed("caption.model=lora", "train.precision=fp32")
    contents = [builders.photo(seed) for seed in range(2)]
    images = [StoredImage("", digest_bytes(content), None, content) for content in contents]
    corpus = SimpleNamespace(images=lambda cap: images)
    texts = ["A red square.", "A blue circle lies on the grass.", "A circle."]
    pairs = [(0, images[n].key, text) for n, text in zip([0, 0, 1], texts, strict=True)]
    data = CaptionData([Shards(corpus, 8)], [1], pairs[:2], pairs[2:], "")
    task = LoraTask(data, recipe, tmp_path, None)
    examples = task.examples("train", [0]) + task.examples("validation", [0])

    processor = tf.AutoProcessor.from_pretrained(tmp_path)
    if save is builders.save_smolvlm:
        processor.image_processor.do_image_splitting = processor.image_processor.do_resize = False
    network = tf.AutoModelForImageTextToText.from_pretrained(tmp_path)
    prompt, expected, tokens = f"User:<image>{DESCRIBE}\nAssistant:", 0, 0
    for photo, text in zip([PHOTOS[0], PHOTOS[0], PHOTOS[1]], texts, strict=True):
        whole = f"{prompt} {text}<end_of_utterance>"
        inputs = processor(text=whole, images=[photo], return_tensors="pt")
        labels = inputs["input_ids"].clone()
        labels[:, : len(processor(text=prompt, images=[photo])["input_ids"][0])] = -100
        expected += network(**inputs, labels=labels).loss * (labels >= 0).sum()
        tokens += int((labels >= 0).sum())
    assert task.counts(examples) == [tokens]
    torch.testing.assert_close(task.losses(examples, "tuning")[0], expected, rtol=1e-4, atol=0)


def test_a_model_of_another_kind_is_refused(models):
    with pytest.raises(StandfirstError, match=r"is a bart model: set caption\.pretrained"):
        VisionLanguageModel(models / "bart", "fp32")
