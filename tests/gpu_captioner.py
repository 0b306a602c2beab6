"""A random SmolVLM for tests/gpu and benchmarks: of SmolVLM-500M's size on a GPU, else tiny."""

import numpy as np
import torch
from gpu_workloads import FULL, tf
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers

SIDE, PATCH, MERGED, WORDS = (512, 16, 4, 49_280) if FULL else (32, 8, 2, 200)
_SPECIAL = ["<pad>", "<end_of_utterance>", "<image>", "<fake_token_around_image>", "<global-img>"]
_TEMPLATE = "w5 w6 w7<image>{{ messages[0].content[1].text }} w8 w9"
_TINY = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.1,
}
_TEXT = {
    "hidden_size": 960,
    "intermediate_size": 2560,
    "num_hidden_layers": 32,
    "num_attention_heads": 15,
    "num_key_value_heads": 5,
}
_VISION = {
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
}


class Endless:
    """A rule under which every answer has the most tokens."""

    def allows(self, text):
        return not text.endswith(".")  # The search asks so about the token that ends an answer.

    def is_complete(self, text):
        return False

    def accepts(self, text):
        return True


def network():
    torch.manual_seed(0)
    text = _TEXT if FULL else _TINY | {"num_key_value_heads": 2}
    ids = {"pad_token_id": 0, "eos_token_id": 1, "bos_token_id": None}
    config = tf.Idefics3Config(
        vision_config=(_VISION if FULL else _TINY) | {"image_size": SIDE, "patch_size": PATCH},
        text_config=text | ids | {"model_type": "llama", "vocab_size": WORDS},
        image_token_id=_SPECIAL.index("<image>"),
        pad_token_id=0,
        scale_factor=MERGED,
    )
    return tf.Idefics3ForConditionalGeneration(config).eval()


def processor():
    """Its words are w5, w6 and so on, each named after its token."""
    words = _SPECIAL + [f"w{token}" for token in range(len(_SPECIAL), WORDS)]
    backend = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "<pad>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    backend.add_special_tokens(_SPECIAL)
    tokenizer = tf.TokenizersBackend(
        tokenizer_object=backend, pad_token="<pad>", eos_token="<end_of_utterance>"
    )
    images = tf.Idefics3ImageProcessor(
        max_image_size={"longest_edge": SIDE}, do_image_splitting=False, do_resize=False
    )
    return tf.Idefics3Processor(images, tokenizer, (SIDE // PATCH // MERGED) ** 2, _TEMPLATE)


def question(length):
    return " ".join(f"w{token}" for token in range(10, 10 + length))


def tiles(count):
    rng = np.random.default_rng(0)
    coarse = rng.integers(256, size=(count, 8, 8, 3), dtype=np.uint8)
    return [Image.fromarray(pixels).resize((SIDE, SIDE)) for pixels in coarse]
