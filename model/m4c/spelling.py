"""A special token's text feature: a word vector and a PHOC. Both exist for words never seen."""

import string
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

from standfirst.data.text import without_accents
from standfirst.runtime.weights import load_pretrained, load_tokenizer

_LETTERS = {letter: index for index, letter in enumerate(string.ascii_lowercase + string.digits)}
_PAIRS = {
    pair: index
    for index, pair in enumerate(
        "th he in er an re es on st nt en at ed nd to or ea ti ar te ng al it as is ha et se ou of "
        "le sa ve ro ra ri hi ne me de co ta ec si ll so na li la el".split()
    )
}
_LEVELS = [*((_LETTERS, 1, parts) for parts in range(2, 6)), (_PAIRS, 2, 2)]
PHOC_SIZE = sum(len(grams) * parts for grams, _, parts in _LEVELS)
_WIDTH = 300  # as M4C's fastText vectors
_TABLE, _TOKENIZER = "word-vectors.safetensors", "tokenizer.json"


def phoc(text: str) -> NDArray[np.float32]:
    """Return the pyramidal histogram of characters.

    It says which letters lie at least half in each part of the word, for two to five parts; and
    which common pairs of letters lie in each half.
    """
    word = "".join(c for c in without_accents(text).lower() if c in _LETTERS)
    histogram, offset = np.zeros(PHOC_SIZE, np.float32), 0
    for grams, n, parts in _LEVELS:
        for index in range(len(word) - n + 1):
            if (gram := grams.get(word[index : index + n])) is not None:
                for part in range(parts):  # in units of 1 / (letters * parts)
                    start = max(index * parts, part * len(word))
                    if 2 * (min((index + n) * parts, (part + 1) * len(word)) - start) >= n * parts:
                        histogram[offset + part * len(grams) + gram] = 1
        offset += parts * len(grams)
    return histogram


@dataclass(frozen=True)
class WordVectors:
    """The mean of a text's subword vectors, as in fastText, but from the recipe's text model."""

    tokenizer: Tokenizer
    table: NDArray[np.float16]

    @classmethod
    def from_text_model(cls, folder: Path) -> "WordVectors":
        table = load_pretrained("AutoModel", folder).get_input_embeddings().weight.detach().numpy()
        table = table - table.mean(0)
        _, axes = np.linalg.eigh(table.T @ table)
        principal = table @ axes[:, ::-1][:, :_WIDTH]
        return cls(load_tokenizer(folder).backend_tokenizer, principal.astype(np.float16))

    @classmethod
    def load(cls, folder: Path) -> "WordVectors":
        tokenizer = Tokenizer.from_str((folder / _TOKENIZER).read_text(encoding="utf-8"))
        return cls(tokenizer, load_file(folder / _TABLE)["table"])

    def save(self, folder: Path) -> None:
        (folder / _TOKENIZER).write_text(self.tokenizer.to_str(), encoding="utf-8")
        save_file({"table": self.table}, folder / _TABLE)

    def __call__(self, text: str) -> NDArray[np.float32]:
        ids = self.tokenizer.encode(" " + text.lower(), add_special_tokens=False).ids
        vector: NDArray[np.float32] = self.table[ids].sum(0, np.float32) / max(len(ids), 1)
        return vector
