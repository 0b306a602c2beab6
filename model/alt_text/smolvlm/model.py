"""SmolVLM, asked about a batch of images. It reads an image once, for all questions and beams."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from PIL import Image
from tokenizers import Tokenizer
from torch import Tensor

from standfirst.model.alt_text.decoding import Rule
from standfirst.model.alt_text.search import Extension, Search
from standfirst.model.alt_text.smolvlm.cache import AnswerCache, StaticAnswerCache, read_openings
from standfirst.model.alt_text.smolvlm.export import QUESTION, exported
from standfirst.model.alt_text.smolvlm.language import LanguageModel
from standfirst.model.alt_text.smolvlm.vision import VisionTower
from standfirst.model.alt_text.vocabulary import Vocabulary
from standfirst.runtime.devices import batch_that_fits, best_device, on_device
from standfirst.runtime.precision import choose_precision
from standfirst.runtime.streams import in_streams, stream_count

R = TypeVar("R")
_IMAGES_A_STREAM, _IMAGES_A_GPU = 32, 128  # that share a step's pass over the weights
_SEEN_BY_A_STREAM, _SEEN_BY_A_GPU = 4, 32  # at once
_TOKENS_AN_IMAGE = 1024  # to reckon a GPU's memory by: five times a usual prompt and its beams


class SmolVLM:
    """A `Describer`. What it keeps of a seen image is the keys and values of its tokens."""

    takes_questions = True

    def __init__(self, weights: dict[str, Any], precision: str, device: torch.device) -> None:
        """Take the result of `export`."""
        self.device = device
        self._tokenizer = Tokenizer.from_str(weights["tokenizer"])
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self.vocabulary = Vocabulary(self.encode)
        self._ends, self._after_image = weights["ends"], weights["after_image"]
        self._tower = VisionTower(weights["vision"], precision, device)
        self.language = self._tuned = LanguageModel(weights["language"], precision, device)
        if "tuned" in weights:
            self._tuned = LanguageModel(weights["tuned"], precision, device)
        self._before_image = weights["before_image"].to(device)
        self.cache_kind = StaticAnswerCache if device.type == "cuda" else AnswerCache

    @classmethod
    def load(cls, folder: Path, precision: str, adapter: Path | None = None) -> "SmolVLM":
        device = best_device()
        precision = choose_precision(precision, device, "int8", "bf16")
        return cls(exported(folder, precision, adapter), precision, device)

    @property
    def batch_size(self) -> int:
        if self.device.type == "cpu":
            return _IMAGES_A_STREAM * stream_count(self.device)
        model = self.language
        token_bytes = 2 * model.depth * model.key_heads * model.head_width * model.dtype.itemsize
        return batch_that_fits(self.device, _TOKENS_AN_IMAGE * token_bytes, _IMAGES_A_GPU)

    def shrunk(self, image: Image.Image) -> Image.Image:
        """Return the image as one square tile."""
        return image.resize((self._tower.side, self._tower.side), self._tower.resample)

    def see(self, images: Sequence[Image.Image]) -> list[Tensor]:
        def read(piece: slice) -> list[Tensor]:
            arrays = [np.asarray(self.shrunk(image)) for image in images[piece]]
            tiles = on_device(torch.from_numpy(np.stack(arrays)), self.device)
            # One at a time keeps an image's activations in a core's cache.
            parts = tiles.split(1) if tiles.is_cpu else [tiles]
            tokens = torch.cat([self._tower(part) for part in parts]).float()
            return read_openings(self.language, tokens, self._before_image)

        most = _SEEN_BY_A_STREAM if self.device.type == "cpu" else _SEEN_BY_A_GPU
        return self._in_pieces(read, len(images), most)

    def prompt(self, question: str) -> str:
        """Return the text between the image and the model's answer."""
        return str(self._after_image.replace(QUESTION, question))

    def next_word(
        self, images: Sequence[Tensor], text: str, words: Sequence[str]
    ) -> list[dict[str, float]]:
        *question, last = self.encode(text)
        tokens = [self.vocabulary.tokens(word)[0] for word in words]

        def ask(piece: slice) -> list[dict[str, float]]:
            seen, model = images[piece], self.language
            cache = AnswerCache(model, model, seen, [question] * len(seen), beams=1, steps=1)
            following = cache.step([Extension(image, 0, 0, last) for image in range(len(seen))])
            rows = following[:, tokens].exp().tolist()
            return [dict(zip(words, row, strict=True)) for row in rows]

        return self._in_pieces(ask, len(images), len(images))

    def answers(
        self,
        images: Sequence[Tensor],
        prompts: Sequence[str],
        starts: Sequence[str],
        rule: Rule,
        beams: int,
        most_tokens: int,
        tuned: bool = False,
    ) -> list[str]:
        texts = [self.encode(text + start) for text, start in zip(prompts, starts, strict=True)]
        search = Search(self._tokenizer.decode, self._ends, rule, beams, most_tokens)
        # An adapter has learned to act from a prompt's last token on.
        new_cache = partial(self.cache_kind, self.language, self._tuned if tuned else self.language)

        def answer(piece: slice) -> list[str]:
            questions = [tokens[:-1] for tokens in texts[piece]]
            cache = new_cache(images[piece], questions, beams, most_tokens)
            return search(cache.step, [tokens[-1] for tokens in texts[piece]], starts[piece])

        return self._in_pieces(answer, len(images), len(images))

    def _in_pieces(self, work: Callable[[slice], list[R]], count: int, most: int) -> list[R]:
        """Share `count` items evenly among the streams, in pieces of `most` or fewer."""
        streams = stream_count(self.device)
        number = min(count, streams * math.ceil(count / streams / most))
        pieces = [slice(count * n // number, count * (n + 1) // number) for n in range(number)]
        results = dict(in_streams(torch.inference_mode()(work), pieces, self.device))
        return [item for piece in range(number) for item in results[piece]]

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)
