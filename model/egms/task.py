"""Training EGMS: which parameters in which phase, and the loss of Eq. 16."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from standfirst.data.recipe import Recipe
from standfirst.data.samples import Shards
from standfirst.data.store.shards import write_shard
from standfirst.model.checkpoint import GRAPH, GUIDANCE, Checkpoint, CheckpointInfo
from standfirst.model.egms.calibration import calibrate
from standfirst.model.egms.examples import Example, with_gold_images
from standfirst.model.egms.network import EGMS, TokenShapes, selection_loss
from standfirst.model.egms.text_model import TextModel
from standfirst.model.egms.training_data import TrainingData
from standfirst.model.training.order import Indices, Phase, Step, plan_steps
from standfirst.runtime.devices import best_device

_SAMPLE = 2000  # articles, for calibration and for the summaries' lengths
_LARGE_MODEL = 250_000_000  # weights: between BART-base and BART-large
_MATCHED = ("guidance.images.projection.weight", "guidance.images.cls")


class SummaryTask:
    loss_names: Sequence[str] = ("summary", "selection")

    def __init__(
        self, shards: Shards, data: TrainingData, recipe: Recipe, resume: Path | None
    ) -> None:
        self.shards, self.data, self.recipe = shards, data, recipe
        self.validation_size = len(data.validation)
        torch.manual_seed(recipe.train.seed)
        saved = Checkpoint.open(resume) if resume else None
        if saved and saved.info.tuned:
            self.text, self.summary_lengths = TextModel.load(saved), saved.info.summary_lengths
            self.make = self.text.example_maker(recipe.model)
        else:
            self._start()
        self.model.bart.dropout.p = recipe.train.dropout
        self.model.bart.activation_checkpointing = self._recomputes_activations()

    def _recomputes_activations(self) -> bool:
        """Resolve `auto`. Keeping a large model's activations takes a CPU past 12 GB."""
        wanted = self.recipe.train.activation_checkpointing
        if wanted != "auto":
            return wanted
        weights = sum(parameter.numel() for parameter in self.model.bart.parameters())
        return weights > _LARGE_MODEL and best_device().type == "cpu"

    def _start(self) -> None:
        recipe, shards = self.recipe, self.shards
        self.text, guidance = TextModel.pretrained(recipe), None
        if recipe.model.images != "none" and shards.graph and len(shards.vision):
            vectors = torch.tensor(shards.graph.vectors)
            guidance = self.text.add_guidance(TokenShapes.of_shards(shards), vectors, recipe)
        self.make = self.text.example_maker(recipe.model)
        # Only each example's best image is kept, so that memory does not follow the sample's size.
        indices = np.arange(min(_SAMPLE, len(self.data.train)))
        batches = (
            self.examples("train", some) for some in np.array_split(indices, 1 + len(indices) // 64)
        )
        sample = [_with_best_image(example) for batch in batches for example in batch]
        shortest, longest = np.percentile([len(example.target) + 1 for example in sample], [10, 99])
        self.summary_lengths = int(shortest), int(1.2 * longest)
        self.text.learn_length([example.target for example in sample])
        if guidance and recipe.model.calibrate:
            calibrate(guidance, self.model.bart.pretrained.get_input_embeddings().weight, sample)

    @property
    def model(self) -> EGMS:
        return self.text.egms

    def steps(self) -> list[Step]:
        phases: list[Phase] = ["matching", "tuning"]
        matches = self.model.guidance and self.recipe.train.matching
        return plan_steps(self.data.subsets, phases if matches else phases[1:], self.recipe.train)

    def trains(self, parameter: str, phase: Phase) -> bool:
        return phase == "tuning" or parameter in _MATCHED

    def is_pretrained(self, parameter: str) -> bool:
        return parameter.startswith("bart.")

    def examples(self, split: str, indices: Indices) -> list[Example]:
        articles = getattr(self.data, split).take(indices)
        labelled = list(self.shards.labelled_samples(articles))
        examples = self.make.with_targets(labelled)
        return [
            with_gold_images(example, one, self.recipe.train)
            for example, one in zip(examples, labelled, strict=True)
        ]

    def counts(self, examples: Sequence[Example]) -> list[int]:
        tokens = sum(len(example.target) - self.model.forced_tokens for example in examples)
        return [tokens, sum(len(example.teacher) > 1 for example in examples)]

    def losses(self, examples: Sequence[Example], phase: Phase) -> Tensor:
        """Return Eq. 16, or Eq. 15 in modal matching. The untouched model sees no image."""
        settings, use = self.recipe.train, self.make.settings.images
        if phase != "tuning":
            use = "none" if phase == "start" else "text-image"
        encoded = self.model.encode(examples, use)
        summary = self.model.summary_loss(encoded, [example.target for example in examples])
        selection = summary.new_zeros(())
        for article, example in zip(encoded, examples, strict=True):
            if phase != "matching" and len(example.teacher) > 1:
                teacher = summary.new_tensor(example.teacher)
                student = article.scores if phase == "tuning" else torch.zeros_like(teacher)
                selection = selection + selection_loss(
                    student, teacher, settings.temperature, settings.kl
                )
        return torch.stack([summary, settings.alpha * selection])

    def save(self, folder: Path, phase: Phase) -> None:
        self.text.save(folder)
        info = CheckpointInfo(id=uuid.uuid4().hex, recipe=self.recipe, tuned=phase != "start")
        if info.tuned:
            info.summary_lengths = self.summary_lengths
        if info.tuned and self.model.guidance:
            info.encoder = self.shards.encoder
            self.data.save_gold_texts(folder)
        else:
            (folder / GUIDANCE).unlink(missing_ok=True)
        if self.shards.graph:
            write_shard(folder / GRAPH, self.shards.graph.row)
        info.save(folder)


def _with_best_image(example: Example) -> Example:
    if not example.teacher:
        return example
    best = int(np.argmax(example.teacher))
    return replace(example, text=[], images=example.images[[best]], teacher=[example.teacher[best]])
