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
from standfirst.model.alt_text.adapter import add_adapter, save_adapter
from standfirst.model.alt_text.captioner import DESCRIBE, PreparedImage, PretrainedCaptioner
from standfirst.model.alt_text.smolvlm.model import SmolVLM
from standfirst.model.alt_text.task import LoraTask
from standfirst.model.alt_text.vision_language import VisionLanguageModel, chat_prompt
from standfirst.model.caption_data import CaptionData
from standfirst.runtime.devices import best_device, has_int8

PHOTOS = [Image.open(io.BytesIO(builders.photo(seed))) for seed in range(3)]
TILES = [photo.resize((32, 32)) for photo in PHOTOS]  # No resizing rounds them apart.
UNEVEN_TILES = [photo.resize((35, 35)) for photo in PHOTOS]
TOKENS = 12
WORDS = "red blue green square circle grass sand water".split()


class Anything:
    def allows(self, text):
        return True

    def is_complete(self, text):
        return False

    def accepts(self, text):
        return True


def generated(network, processor, photo, question, beams):
    prompt = chat_prompt(processor, question)
    untiled = {"do_image_splitting": False, "do_resize": False}
    inputs = processor(text=prompt, images=[photo], return_tensors="pt", **untiled)
    tokens = network.generate(**inputs, max_new_tokens=TOKENS, num_beams=beams, length_penalty=0.5)
    answer = tokens[0, inputs["input_ids"].shape[1] :]
    return processor.decode(answer, skip_special_tokens=True).strip()


@pytest.mark.parametrize("load", [SmolVLM.load, VisionLanguageModel])
@pytest.mark.parametrize("beams", [1, 3])
def test_a_batch_is_answered_as_transformers_answers_one_by_one(models, load, beams):
    model, questions = load(models / "smolvlm", "fp32"), ["Why?", "A red square lies on sand", "A"]
    prompts = list(map(model.prompt, questions))
    ours = model.answers(model.see(TILES), prompts, [""] * 3, Anything(), beams, TOKENS)

    processor = tf.AutoProcessor.from_pretrained(models / "smolvlm")
    network = tf.AutoModelForImageTextToText.from_pretrained(models / "smolvlm")
    for tile, question, answer in zip(TILES, questions, ours, strict=True):
        assert answer == generated(network, processor, tile, question, beams)


class Short(Anything):
    """Answers end at different steps, and most tokens are forbidden."""

    def allows(self, text):
        return re.fullmatch(r"[a-z .]*", text) is not None

    def is_complete(self, text):
        return len(text) >= 12


@pytest.mark.parametrize("beams", [1, 3])
def test_a_rule_is_kept_as_under_generate_and_alike_in_any_batch(models, beams):
    def answers(model, tiles):
        prompts, starts = [model.prompt("Why?")] * len(tiles), [" a"] * len(tiles)
        return model.answers(model.see(tiles), prompts, starts, Short(), beams, 20)

    exported = SmolVLM.load(models / "smolvlm", "fp32")
    expected = answers(VisionLanguageModel(models / "smolvlm", "fp32"), TILES)
    assert answers(exported, TILES) == expected
    assert [answers(exported, [tile])[0] for tile in TILES] == expected


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """A model whose norms have gains and biases, and whose patches leave out a tile's edge."""
    folder = tmp_path_factory.mktemp("uneven")
    builders.save_smolvlm(folder)
    network = tf.AutoModelForImageTextToText.from_pretrained(folder)
    for parameter in network.parameters():
        if parameter.ndim == 1:
            parameter.data += 0.3 * torch.randn_like(parameter)
    network.save_pretrained(folder)
    processor = tf.AutoProcessor.from_pretrained(folder)
    processor.image_processor.max_image_size = {"longest_edge": 35}
    processor.save_pretrained(folder)
    return folder


@pytest.mark.parametrize(("precision", "error"), [("fp32", 1e-3), ("bf16", 0.15), ("int8", 0.5)])
def test_an_export_has_the_originals_probabilities(uneven, precision, error):
    if precision == "int8" and not has_int8(best_device()):
        pytest.skip("needs an x86 CPU")

    def scores(model):
        rows = model.next_word(model.see(UNEVEN_TILES), model.prompt("Why?"), WORDS)
        return torch.tensor([list(row.values()) for row in rows]).log()

    expected = scores(VisionLanguageModel(uneven, "fp32"))
    assert expected.std() > 0.5
    torch.testing.assert_close(
        scores(SmolVLM.load(uneven, precision)), expected, atol=error, rtol=0
    )


def test_an_exported_adapter_acts_from_the_prompts_last_token_and_only_where_asked(
    uneven, tmp_path
):
    base = VisionLanguageModel(uneven, "fp32")
    adapted = add_adapter(base.network, rank=4)
    base.unadapted = adapted.disable_adapter
    for name, parameter in adapted.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(parameter, std=0.1)
    save_adapter(adapted, [], tmp_path)

    inputs = base.inputs(base.see(UNEVEN_TILES[:1]), [base.prompt("Why?")])
    cache, tokens = base.read_prompts(inputs), [int(inputs["input_ids"][0, -1])]
    for _ in range(4):  # as in tuning
        logits = base.network(input_ids=torch.tensor([tokens[-1:]]), cache=cache).logits
        tokens.append(int(logits.argmax()))

    def answer(adapter, tuned):
        model = SmolVLM.load(uneven, "fp32", adapter)
        seen, prompts = model.see(UNEVEN_TILES[:1]), [model.prompt("Why?")]
        return model.answers(seen, prompts, [""], Anything(), 1, 4, tuned)[0]

    expected = base.tokenizer.decode(tokens[1:], skip_special_tokens=True).strip()
    assert answer(tmp_path, tuned=True) == expected
    assert answer(tmp_path, tuned=False) == answer(None, tuned=True) != expected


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
