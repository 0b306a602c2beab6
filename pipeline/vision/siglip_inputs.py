"""What SigLIP's compiled towers take: the sizes of their batches, and a text's ids."""

import json
import string
from collections.abc import Callable
from pathlib import Path

from standfirst.runtime.weights import load_tokenizer

# Every batch is filled up to one size, so that a row does not depend on its neighbours.
IMAGES_AT_ONCE, TEXTS_AT_ONCE = 2, 4
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def tokenizer(folder: Path, length: int) -> Callable[[str], list[int]]:
    """Return a function from a text to exactly `length` ids, as SigLIP was trained on."""
    if not _has_original_tokenizer(folder):
        loaded = load_tokenizer(folder)
        options = {"padding": "max_length", "truncation": True, "split_special_tokens": True}
        # The first call stores these options. After it, threads can share the tokenizer.
        loaded("", max_length=length, **options)
        return lambda text: loaded(text, max_length=length, **options)["input_ids"]
    from sentencepiece import SentencePieceProcessor

    pieces = SentencePieceProcessor(model_file=str(folder / "spiece.model"))

    def tokenize(text: str) -> list[int]:
        words = text.lower().translate(_NO_PUNCTUATION).split()
        ids: list[int] = pieces.encode(" ".join(words))[: length - 1]
        return ids + [pieces.eos_id()] * (length - len(ids))

    return tokenize


def _has_original_tokenizer(folder: Path) -> bool:
    """Tell SigLIP's own tokenizer from another, such as SigLIP 2's."""
    path = folder / "tokenizer_config.json"
    if not (path.exists() and (folder / "spiece.model").exists()):
        return False
    config = json.loads(path.read_bytes())
    original = {"tokenizer_class": "SiglipTokenizer", "do_lower_case": True, "pad_token": "</s>"}
    return all(config.get(name) == value for name, value in original.items())
