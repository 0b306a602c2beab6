"""Training the captioner: where it starts, and what the trainer asks of it."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from standfirst.data.detections import SOURCES, spoken
from standfirst.data.recipe import Recipe
from standfirst.model.caption_data import CaptionData
from standfirst.model.checkpoint import Checkpoint, CheckpointInfo
from standfirst.model.m4c.captioner import M4CCaptioner
from standfirst.model.m4c.examples import Example, ExampleMaker, Scene
from standfirst.model.m4c.network import M4C
from standfirst.model.m4c.spelling import PHOC_SIZE, WordVectors
from standfirst.model.m4c.words import build_vocabulary
from standfirst.model.training.order import Indices, Phase, Step
from standfirst.runtime.weights import model_folder

_SAMPLE = 2000  # captions, for the mean feature and the words' frequencies


class CaptionTask:
    loss_names: Sequence[str] = ("caption",)

    def __init__(
        self, data: CaptionData, recipe: Recipe, encoder: dict[str, Any], resume: Path | None
    ) -> None:
        self.data, self.recipe, self.encoder = data, recipe, encoder
        self.validation_size = len(data.validation)
        self._scene = lru_cache(4096)(self._read_scene)
        torch.manual_seed(recipe.train.seed)
        if resume:
            self.captioner = M4CCaptioner.load(Checkpoint.open(resume, "caption"))
            self.make = self.captioner.make
        else:
            self._start()

    @torch.no_grad()
    def _start(self) -> None:
        settings, data = self.recipe.caption, self.data
        galleries = filter(None, (shards.detections.gallery for shards in data.corpora))
        names = [name for gallery in galleries for name in gallery.people]
        fewest = min(5, 1 + len(data.train) // 3000)
        vocabulary = build_vocabulary(
            (caption for *_, caption in data.train),
            fewest if settings.min_count == "auto" else settings.min_count,
            map(spoken, names) if settings.copy_names else None,
        )
        vectors = WordVectors.from_text_model(model_folder(self.recipe.model.text, "model.text"))
        sources = SOURCES if settings.model == "m4c+st" else ["ocr"]
        self.make = ExampleMaker(vocabulary, vectors, sources, settings)
        sample = self.examples(
            "train", np.arange(0, len(data.train), 1 + len(data.train) // _SAMPLE)
        )
        centre = np.mean([example.scene.objects.mean(0, np.float32) for example in sample], 0)
        self.captioner = M4CCaptioner.new(self.make, len(centre))
        self.model.centre.copy_(torch.from_numpy(centre))
        # Each word starts at its own odds, or the first steps go on learning that most are wrong.
        answers = [answers[-1] for example in sample for answers in example.targets]
        counts = torch.tensor(answers).bincount(minlength=len(vocabulary))[: len(vocabulary)]
        self.model.vocabulary.bias.copy_(((counts + 0.5) / (len(answers) + 1)).logit())
        known = F.normalize(torch.from_numpy(np.array(list(map(vectors, vocabulary)))))
        known = known[:, : settings.width]
        self.model.vocabulary.weight.mul_(0.3)[:, : known.shape[1]] += 0.5 * (known - known.mean(0))

    @property
    def model(self) -> M4C:
        return self.captioner.m4c

    def steps(self) -> list[Step]:
        return self.data.steps(self.recipe.caption, self.recipe.train.seed)

    def trains(self, parameter: str, phase: Phase) -> bool:
        return True

    def is_pretrained(self, parameter: str) -> bool:
        return False

    def examples(self, split: str, indices: Indices) -> list[Example]:
        examples = []
        for corpus, image, caption in map(getattr(self.data, split).__getitem__, indices):
            scene = self._scene(corpus, image)
            examples.append(Example(scene, self.make.targets(caption, scene.texts)))
        return examples

    def counts(self, examples: Sequence[Example]) -> list[int]:
        if self.recipe.caption.loss == "per-caption":
            return [len(examples)]
        return [sum(len(example.targets) for example in examples)]

    def losses(self, examples: Sequence[Example], phase: Phase) -> Tensor:
        if self.model.training:
            examples = [replace(e, scene=self._respelled(e.scene)) for e in examples]
        losses = self.model.caption_losses(examples)
        if self.recipe.caption.loss == "per-caption":  # Eq. 2: a mean over the caption's own steps
            losses = losses / losses.new_tensor([len(example.targets) for example in examples])
        return losses.sum()[None]

    def save(self, folder: Path, phase: Phase) -> None:
        self.captioner.save(folder)
        info = CheckpointInfo(
            id=uuid.uuid4().hex, task="caption", recipe=self.recipe, encoder=self.encoder
        )
        info.save(folder)

    def _read_scene(self, corpus: int, image: str) -> Scene:
        shards = self.data.corpora[corpus]
        regions = shards.regions_of(image)
        assert regions is not None
        return self.make.scene(shards.detections.of(image), regions)

    def _respelled(self, scene: Scene) -> Scene:
        """Give some scenes' tokens a random spelling, which is our addition.

        The model then learns to copy by source and place, and not only its corpus's few names.
        """
        if not scene.texts or torch.rand(()) >= self.recipe.caption.text_noise:
            return scene
        table, tokens = self.make.vectors.table, len(scene.texts)
        words = table[torch.randint(len(table), (tokens, 2)).numpy()].mean(1, np.float32)
        letters = (torch.rand(tokens, PHOC_SIZE) < 0.05).numpy()
        return replace(scene, spelling=np.concatenate([words, letters], 1))
