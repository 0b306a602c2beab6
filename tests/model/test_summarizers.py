import json
import shutil
import subprocess
import sys

import pytest
import torch
import transformers as tf
from builders import ARTICLES
from library_story import TEXT, sample

from standfirst.data.errors import StandfirstError
from standfirst.data.recipe import Recipe, load_recipe
from standfirst.model.bart.reading import read_sentences
from standfirst.model.checkpoint import TEXT as TEXT_FOLDER
from standfirst.model.checkpoint import Checkpoint, CheckpointInfo
from standfirst.model.summarizers import SummarizerSpec, require_bart
from standfirst.runtime.weights import load_tokenizer, model_folder

RAW = "decode.edit=false", "decode.precision=fp32", "decode.beams=2"
CHAT = "{% for m in messages %}<s>{{ m.content }}</s>{% endfor %}<s>"


def summarize(recipe, *samples, checkpoint=None):
    batches = SummarizerSpec(recipe, checkpoint).load()(samples or [sample()])
    results = {index: result for batch in batches for index, result in batch.items()}
    return [results[index] for index in sorted(results)]


@pytest.fixture(scope="module")
def folders(models, tmp_path_factory):
    """A tiny T5 and a tiny chat model, beside the tiny BART whose tokenizer they share."""
    root, tokenizer = tmp_path_factory.mktemp("text"), load_tokenizer(models / "bart")
    torch.manual_seed(0)
    shared = {"vocab_size": len(tokenizer), "pad_token_id": 1, "eos_token_id": 2}
    t5 = tf.T5Config(d_model=16, d_ff=16, d_kv=8, num_layers=1, decoder_start_token_id=1, **shared)
    tf.T5ForConditionalGeneration(t5).save_pretrained(root / "t5")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    llama = tf.LlamaForCausalLM(tf.LlamaConfig(num_hidden_layers=1, **sizes, **shared))
    for name in "plain", "chat":
        llama.save_pretrained(root / name)
    for name in "t5", "plain", "chat":
        tokenizer.chat_template = CHAT if name == "chat" else None
        tokenizer.save_pretrained(root / name)
    shutil.copytree(models / "bart", root / "bart")
    return root


@pytest.mark.parametrize("name", ["bart", "t5", "chat"])
def test_every_kind_of_model_keeps_the_guarantees(folders, name):
    recipe = Recipe().changed(f"model.text={folders / name}", "decode.words=25-30")
    long = sample(" ".join(article["text"] for article in ARTICLES))
    fits, overflows, empty = summarize(recipe, sample(), long, sample(""))
    assert 25 <= len(fits.summary.split()) <= 30 and not fits.notes
    assert all(word.strip(".") in TEXT for word in fits.summary.split())
    assert overflows.summary and "too long for the model" in overflows.notes[0]
    assert not empty.summary and empty.notes


def test_only_bart_trains_and_only_a_model_that_can_summarise_loads(folders):
    with pytest.raises(StandfirstError, match=r"built on BART.* t5 model"):
        require_bart(Recipe().changed(f"model.text={folders / 't5'}"))
    with pytest.raises(StandfirstError, match="chat template"):
        summarize(Recipe().changed(f"model.text={folders / 'plain'}"))


def test_a_real_t5_gives_the_summary_of_generate():
    folder = model_folder("google/flan-t5-small", "model.text")
    tokenizer, model = load_tokenizer(folder), tf.AutoModelForSeq2SeqLM.from_pretrained(folder)
    settings = {"num_beams": 2, "length_penalty": 2.0, "no_repeat_ngram_size": 3}
    prompt = tokenizer(f"summarize: {TEXT}", return_tensors="pt")
    (tokens,) = model.generate(**prompt, **settings, min_new_tokens=11, max_new_tokens=12)
    recipe = Recipe().changed(f"model.text={folder}", "decode.max_length=12", *RAW)
    (result,) = summarize(recipe, sample(title=""))
    assert result.summary == tokenizer.decode(tokens, skip_special_tokens=True).strip()


@pytest.mark.parametrize("forced", [None, 0])
def test_a_bart_is_decoded_by_its_own_generation_config(models, tmp_path, forced):
    folder = shutil.copytree(models / "bart", tmp_path / "bart")
    model = tf.BartForConditionalGeneration.from_pretrained(folder)
    stated = {"min_length": 7, "max_length": 11, "no_repeat_ngram_size": 2, "num_beams": 2}
    model.generation_config.update(forced_bos_token_id=forced, early_stopping=True, **stated)
    model.save_pretrained(folder)
    tokenizer = load_tokenizer(folder)
    (tokens,) = model.generate(**tokenizer(TEXT, return_tensors="pt"), length_penalty=2.0)
    (result,) = summarize(Recipe().changed(f"model.text={folder}", *RAW), sample(title=""))
    assert result.summary == tokenizer.decode(tokens, skip_special_tokens=True).strip()


@pytest.mark.parametrize("name, edits", [("paper", False), ("default", True), ("small", True)])
def test_a_checkpoint_without_the_newer_settings_decodes_as_it_was_trained(
    models, tmp_path, name, edits
):
    stored = load_recipe(name).model_dump()
    for setting in "edit", "words", "languages":
        del stored["decode"][setting]
    shutil.copytree(models / "bart", tmp_path / TEXT_FOLDER)
    checkpoint = Checkpoint(
        tmp_path, CheckpointInfo(id="a", recipe=stored, summary_lengths=(9, 30))
    )
    summarizer = SummarizerSpec(checkpoint.info.recipe, checkpoint).load()
    assert summarizer.editor.enabled == edits and summarizer.egms.forced_tokens == 1


def test_the_fingerprint_follows_the_generation_config_and_needs_no_torch(models, tmp_path):
    folder = shutil.copytree(models / "bart", tmp_path / "bart")
    spec = SummarizerSpec(Recipe().changed(f"model.text={folder}"))
    before = spec.settings()
    (folder / "generation_config.json").write_text(json.dumps({"max_length": 9}))
    assert spec.settings() != before
    code = "import sys, standfirst.model.summarizers; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_sentences_are_read_together_as_transformers_reads_each(models):
    recipe = Recipe().changed(f"model.text={models / 'bart'}", *RAW)
    summarizer = SummarizerSpec(recipe).load()
    bart, tokenizer = summarizer.egms.bart, summarizer.examples.tokenizer
    (example,), sentences = summarizer.examples([sample()]), ["Repairs cost a lot.", "It opened."]
    theirs = tf.BartForConditionalGeneration.from_pretrained(models / "bart")
    with torch.inference_mode():
        source = summarizer.egms.encode([example], "none")[0].source
        readings = read_sentences(bart, tokenizer, source, sentences)
        for sentence, reading in zip(sentences, readings, strict=True):
            first = tokenizer.encode(sentence, add_special_tokens=False).ids[:4]
            loss = theirs(torch.tensor([example.text]), labels=torch.tensor([first])).loss
            assert reading.surprise == pytest.approx(len(first) * float(loss), rel=1e-4)
