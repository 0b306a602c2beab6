"""M4C with its vocabulary and word vectors: saved, loaded, and writing captions."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from standfirst.data.errors import BadInput, StandfirstError, one_line
from standfirst.data.samples import ImageSample
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.m4c.examples import ExampleMaker, Scene
from standfirst.model.m4c.network import M4C
from standfirst.model.m4c.spelling import WordVectors
from standfirst.model.m4c.words import sentence
from standfirst.runtime.devices import best_device

_WEIGHTS, _WORDS = "captioner.safetensors", "vocabulary.json"


@dataclass(frozen=True)
class M4CCaptioner:
    m4c: M4C
    make: ExampleMaker

    @classmethod
    def new(cls, make: ExampleMaker, features: int) -> "M4CCaptioner":
        sizes = features, make.spelling_size, len(make.vocabulary), len(make.sources)
        return cls(M4C(*sizes, make.settings), make)

    @classmethod
    def load(cls, checkpoint: Checkpoint) -> "M4CCaptioner":
        folder = checkpoint.folder
        try:
            words = json.loads((folder / _WORDS).read_bytes())
            weights, vectors = load_file(folder / _WEIGHTS), WordVectors.load(folder)
        except (SafetensorError, ValueError) as error:
            raise StandfirstError(f"{folder} is damaged: {one_line(error)}") from None
        settings = checkpoint.info.recipe.caption
        make = ExampleMaker(words["vocabulary"], vectors, words["sources"], settings)
        captioner = cls.new(make, len(weights["centre"]))
        captioner.m4c.load_state_dict(weights)
        captioner.m4c.to(best_device()).eval()
        return captioner

    def save(self, folder: Path) -> None:
        save_file(self.m4c.state_dict(), folder / _WEIGHTS)
        self.make.vectors.save(folder)
        words = {"sources": self.make.sources, "vocabulary": self.make.vocabulary}
        (folder / _WORDS).write_text(json.dumps(words), encoding="utf-8")

    def prepare(self, sample: ImageSample) -> Scene:
        if sample.regions is None:
            raise BadInput("it could not be decoded")
        return self.make.scene(sample.detections, sample.regions)

    @torch.inference_mode()
    def __call__(self, prepared: Sequence[Scene]) -> list[str]:
        words, captions = self.make.vocabulary, []
        for scene, answers in zip(prepared, self.m4c.generate(prepared), strict=True):
            choices = words + scene.texts
            captions.append(sentence([(choices[n], n >= len(words)) for n in answers]))
        return captions
