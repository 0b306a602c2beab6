"""Tuning the pretrained captioner with LoRA: what the trainer asks of it."""

import copy
import logging
import uuid
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from standfirst.data.errors import BadInput, StandfirstError
from standfirst.data.recipe import Recipe
from standfirst.data.text import detokenize, with_stop
from standfirst.model.alt_text.adapter import (
    ADAPTER_LAYERS,
    LAYERS_WITH_GRADIENT,
    add_adapter,
    load_adapter,
    save_adapter,
)
from standfirst.model.alt_text.captioner import DESCRIBE
from standfirst.model.alt_text.vision_language import SIDE, SeenImage, VisionLanguageModel
from standfirst.model.caption_data import CaptionData, Pair
from standfirst.model.captioners import PRETRAINED
from standfirst.model.checkpoint import CheckpointInfo
from standfirst.model.m4c.words import build_vocabulary, phrase
from standfirst.model.training.order import Indices, Phase, Step
from standfirst.runtime.memory import release_freed_memory
from standfirst.runtime.weights import model_identity

log = logging.getLogger(__name__)
_KEPT_IMAGES = 4096  # whose features stay in memory: 0.5 GB with SmolVLM-500M
_MOST_CAPTIONS = 5  # of an image
_MOST_TOKENS = 96  # of a caption
_IGNORED = -100


@dataclass(frozen=True)
class Example:
    """An image with all its captions, which share the work of reading it."""

    image: SeenImage
    answers: list[list[int]]  # tokens, each with the one that ends it
    size: int  # tokens, with the image's and the question's


class LoraTask:
    loss_names: Sequence[str] = ("caption",)

    def __init__(
        self, data: CaptionData, recipe: Recipe, pretrained: Path, resume: Path | None
    ) -> None:
        self.recipe = recipe
        self._captions = defaultdict[str, list[str]](list)
        for _, key, caption in data.train + data.validation:
            self._captions[key].append(caption)
        self.data = replace(
            data, train=_by_image(data.train), validation=_by_image(data.validation)
        )
        self.validation_size = len(self.data.validation)
        self._base = VisionLanguageModel(pretrained, recipe.train.precision)
        if not self._base.takes_questions:
            raise StandfirstError(
                f"{pretrained} has no chat template, and cannot be tuned: "
                "set caption.pretrained to an instruction-tuned model"
            )
        self._identity = model_identity(pretrained)
        self._prompt = self._base.prompt(DESCRIBE)
        # Examples are read in another thread, and each call of a tokenizer sets its padding.
        self._tokenizer = copy.deepcopy(self._base.tokenizer)
        openers = _openers([caption for *_, caption in data.train])
        self._openers = [word for word in openers if not self._base.vocabulary.is_name(word)]
        self._images = {
            image.key: image
            for shards in data.corpora
            for image in shards.corpus.images(shards.max_images)
        }
        self._seen = lru_cache(_KEPT_IMAGES if self._base.keeps_features else 1)(self._see)
        self._prompt_tokens = self._measure_prompt()
        torch.manual_seed(recipe.train.seed)
        if resume:
            self._adapted = load_adapter(self._base.network, resume)
        else:
            self._adapted = add_adapter(self._base.network, recipe.caption.lora_rank)
        self._base.unadapted = self._adapted.disable_adapter
        self._base.freeze(skip=LAYERS_WITH_GRADIENT)

    @property
    def model(self) -> nn.Module:
        adapted: nn.Module = self._adapted
        return adapted

    def steps(self) -> list[Step]:
        return self.data.steps(self.recipe.caption, self.recipe.train.seed)

    def trains(self, parameter: str, phase: Phase) -> bool:
        return ADAPTER_LAYERS in parameter

    def is_pretrained(self, parameter: str) -> bool:
        return ADAPTER_LAYERS not in parameter

    def examples(self, split: str, indices: Indices) -> list[Example]:
        examples = []
        for _, key, _ in map(getattr(self.data, split).__getitem__, indices):
            if image := self._seen(key):
                answers = list(map(self._answer, self._captions[key][:_MOST_CAPTIONS]))
                prompts = 1 if self._base.keeps_features else len(answers)
                size = prompts * self._prompt_tokens + sum(map(len, answers))
                examples.append(Example(image, answers, size))
        return examples

    def counts(self, examples: Sequence[Example]) -> list[int]:
        return [sum(len(answer) for example in examples for answer in example.answers)]

    def losses(self, examples: Sequence[Example], phase: Phase) -> Tensor:
        """Sum the cross-entropy of the answers' tokens."""
        release_freed_memory()
        read = self._after_kept_prompts if self._base.keeps_features else self._with_prompts
        logits, targets = read(examples)
        loss = F.cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), reduction="sum")
        return loss[None]

    def save(self, folder: Path, phase: Phase) -> None:
        save_adapter(self._adapted, self._openers, folder)
        info = CheckpointInfo(
            id=uuid.uuid4().hex,
            task="caption",
            recipe=self.recipe,
            tuned=phase != "start",
            encoder={PRETRAINED: self._identity},
        )
        info.save(folder)

    def _after_kept_prompts(self, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
        """Return the answers' logits and targets, reading each image's prompt only once."""
        inputs = self._base.inputs([e.image for e in examples], [self._prompt] * len(examples))
        cache = self._base.read_prompts(inputs)
        owners = [row for row, example in enumerate(examples) for _ in example.answers]
        cache.batch_select_indices(torch.tensor(owners, device=self._base.device))
        targets = self._targets(examples, "right")
        tokens = torch.cat([inputs["input_ids"][owners, -1:], targets[:, :-1].clamp_min(0)], 1)
        return self._base.network(input_ids=tokens, cache=cache).logits, targets

    def _with_prompts(self, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
        """Return the same for any model, from whole rows that are padded on the left."""
        pairs = [(example.image, answer) for example in examples for answer in example.answers]
        texts = [self._prompt + self._base.tokenizer.decode(answer) for _, answer in pairs]
        inputs = self._base.inputs([image for image, _ in pairs], texts)
        ignored = self._targets(examples, "left") == _IGNORED
        longest = ignored.shape[1]
        logits = self._base.network(**inputs, use_cache=False).logits[:, -longest - 1 : -1]
        return logits, inputs["input_ids"][:, -longest:].masked_fill(ignored, _IGNORED)

    def _targets(self, examples: Sequence[Example], padded_side: str) -> Tensor:
        answers = [torch.tensor(answer) for example in examples for answer in example.answers]
        return pad_sequence(answers, True, _IGNORED, padded_side).to(self._base.device)

    def _see(self, key: str) -> SeenImage | None:
        image = self._images[key]
        try:
            return self._base.see([self._base.shrunk(image.decode(SIDE))])[0]
        except BadInput as error:
            log.warning(f"{image} is left out of training: {error}")
            return None

    def _measure_prompt(self) -> int:
        """Count the tokens before an answer, on the first validation image that decodes."""
        for _, key, _ in self.data.validation:
            if image := self._seen(key):
                return int(self._base.inputs([image], [self._prompt])["input_ids"].shape[1])
        raise StandfirstError("no captioned validation image could be decoded: mend those above")

    def _answer(self, caption: str) -> list[int]:
        """Return a caption's tokens as the model should write them after the prompt."""
        text = detokenize(" ".join(caption.split()))
        text = with_stop(text[:1].upper() + text[1:])
        if not self._prompt[-1].isspace():
            text = f" {text}"
        prompt, whole = self._tokenizer([self._prompt, self._prompt + text])["input_ids"]
        # Users' text stays text: "<image>" in a caption would ask for a second image.
        special = set(self._tokenizer.all_special_ids) | self._tokenizer.added_tokens_decoder.keys()
        tokens = [token for token in whole[len(prompt) :] if token not in special]
        return [*tokens[:_MOST_TOKENS], self._base.end_tokens[0]]


def _by_image(pairs: list[Pair]) -> list[Pair]:
    """Keep one pair for each image."""
    return list({pair[1]: pair for pair in pairs}.values())


def _openers(captions: list[str]) -> list[str]:
    """List the captions' repeated first words that also occur within them, and are no names."""
    inner = {word for caption in captions for word in caption.split()[1:] if word.islower()}
    common = inner & set(build_vocabulary(captions, 1, without_names=[]))
    firsts = Counter(word for caption in captions for word in phrase(caption)[:1])
    return sorted(word for word, count in firsts.items() if count > 1 and word in common)
