"""Tiny, seeded models of the real classes, and small corpora, for tests."""

import io
import json
import random
from pathlib import Path

import numpy as np
import torch
import transformers as tf
from PIL import Image
from tokenizers import ByteLevelBPETokenizer, Tokenizer

from standfirst.cli.demo import SAMPLE

ARTICLES = [json.loads(line) for line in (SAMPLE / "articles.jsonl").read_text().splitlines()]
TOWER = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
VISION = TOWER | {"image_size": 32, "patch_size": 8}
SQUARE = {"height": 32, "width": 32}
CHAT_TEMPLATE = "User:<image>{{ messages[0].content[1].text }}\nAssistant:"


def _vocabulary(specials, **options):
    trainer = ByteLevelBPETokenizer(**options)
    texts = [article["text"] for article in ARTICLES]
    trainer.train_from_iterator(texts, 500, special_tokens=specials, show_progress=False)
    model = json.loads(trainer.to_str())["model"]
    return {"vocab": model["vocab"], "merges": [tuple(pair) for pair in model["merges"]]}


def tiny_bart(vocabulary_size=500, seed=0, std=0.02):
    torch.manual_seed(seed)
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 64}
    sides = {
        f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()
    }
    config = tf.BartConfig(vocab_size=vocabulary_size, d_model=32, init_std=std, **sides)
    return tf.BartForConditionalGeneration(config).eval()


def save_bart(folder):
    tokenizer = tf.BartTokenizer(**_vocabulary(["<s>", "<pad>", "</s>", "<unk>", "<mask>"]))
    tokenizer.save_pretrained(folder)
    tiny_bart(len(tokenizer)).save_pretrained(folder)


def save_clip(folder, seed=0):
    torch.manual_seed(seed)
    specials = ["<|startoftext|>", "<|endoftext|>"]
    tokenizer = tf.CLIPTokenizer(**_vocabulary(specials, lowercase=True, end_of_word_suffix="</w>"))
    text = TOWER | {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 1}
    config = tf.CLIPConfig(
        text_config=text, vision_config=VISION, projection_dim=16, logit_scale_init_value=4.6
    )
    tf.CLIPModel(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    tf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=SQUARE).save_pretrained(folder)


def save_blip2(folder):
    """As the hub has it: the whole retrieval model, of which only the image side is loaded."""
    torch.manual_seed(0)
    qformer = TOWER | {"encoder_hidden_size": 32, "vocab_size": 50, "use_qformer_text_input": True}
    vision = VISION | {"initializer_range": 0.2}
    config = tf.Blip2Config(vision_config=vision, qformer_config=qformer, image_text_hidden_size=8)
    model = tf.Blip2ForImageTextRetrieval(config)
    torch.nn.init.normal_(model.query_tokens)
    model.save_pretrained(folder)
    tf.BlipImageProcessor(size=SQUARE).save_pretrained(folder)


def photo(seed, size=(48, 40), format="JPEG"):
    pixels = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), dtype=np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(pixels).resize(size).save(buffer, format)
    return buffer.getvalue()


def write_jsonl(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_msmo_article(
    part, name, title="A title", body="A body .", summary=("A highlight",), images=()
):
    """`images` holds seeds, and the files are numbered from 1."""
    for folder in "article", "img", "caption":
        (part / folder).mkdir(parents=True, exist_ok=True)
    highlights = "".join(f"@summary\n{highlight}\n\n" for highlight in summary)
    (part / "article" / f"{name}.txt").write_text(
        f"@title\n{title}\n\n@body\n{body}\n\n{highlights}"
    )
    for number, seed in enumerate(images, start=1):
        (part / "img" / f"{name}_{number}.jpg").write_bytes(photo(seed))
        (part / "caption" / f"{name}_{number}.caption").write_text(f"Photo {number} .")


def write_msmo(root, subsets=4, each=3):
    """The sample's texts in MSMO's layout, with from none to ten made-up photos an article."""
    rng, gold = random.Random(0), []
    parts = [*(f"data{number + 1}" for number in range(subsets)), "valid_data", "test_data"]
    for number in range(len(parts) * each):
        article, part = ARTICLES[number % len(ARTICLES)], parts[number // each]
        images = [rng.randrange(10_000) for _ in range([3, 2, 10, 0, 4][number % 5])]
        body, summary = article["text"][:200], article["summary"].splitlines()[:1]
        write_msmo_article(root / part, f"{number:040x}", f"Report {number}", body, summary, images)
        if part == "test_data":
            gold.append(f"{number:040x}_2.jpg" if images else "None")
    (root / "image_annotation.txt").write_text("\n".join(gold))
    return root


def save_smolvlm(folder, seed=0):
    """SmolVLM's classes. Its whole words are those of one sentence, and it writes nonsense."""
    torch.manual_seed(seed)
    tokenizer = caption_tokenizer()
    images = tf.Idefics3ImageProcessor(
        size={"longest_edge": 64}, max_image_size={"longest_edge": 32}
    )
    tf.Idefics3Processor(images, tokenizer, 4, CHAT_TEMPLATE).save_pretrained(folder)
    config = tf.Idefics3Config(
        vision_config=VISION | {"initializer_range": 0.2},
        text_config=tiny_llama(tokenizer),
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=tokenizer.pad_token_id,
        scale_factor=2,
    )
    tf.Idefics3ForConditionalGeneration(config).save_pretrained(folder)


def caption_tokenizer():
    trainer, specials = ByteLevelBPETokenizer(), ["<pad>", "<end_of_utterance>", "<image>"]
    specials += ["<fake_token_around_image>", "<global-img>"]
    words = "Assistant: A red blue green square circle lies on grass sand near the water."
    trainer.train_from_iterator([words] * 2, 400, special_tokens=specials, show_progress=False)
    return tf.TokenizersBackend(
        tokenizer_object=Tokenizer.from_str(trainer.to_str()),
        pad_token="<pad>",
        eos_token="<end_of_utterance>",
    )


def tiny_llama(tokenizer):
    ids = {"pad_token_id": tokenizer.pad_token_id, "eos_token_id": tokenizer.eos_token_id}
    sizes = {"vocab_size": len(tokenizer), "initializer_range": 0.2}
    return TOWER | ids | sizes | {"model_type": "llama", "bos_token_id": None}
