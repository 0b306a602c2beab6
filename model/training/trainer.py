"""The training loop. A step's data, rate and dropout follow from its number, so resume is exact."""

import logging
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from standfirst.data.errors import StandfirstError
from standfirst.data.progress import progress
from standfirst.data.store.keys import bucket
from standfirst.model.batching import within_budget
from standfirst.model.training.optimizer import Optimizer
from standfirst.model.training.order import Indices, Phase, Step
from standfirst.model.training.processes import process_share, rank, summed, wait_for_all
from standfirst.model.training.run_folder import OPTIMIZER, RunFolder
from standfirst.model.training.task import Task
from standfirst.model.training.tensorboard_log import TensorBoardLog
from standfirst.runtime.devices import best_device, if_out_of_memory
from standfirst.runtime.memory import release_freed_memory
from standfirst.runtime.precision import autocast, choose_precision

if TYPE_CHECKING:  # The trainer runs without pydantic.
    from standfirst.data.settings.training import TrainSettings

log = logging.getLogger(__name__)
_MEMORY_ADVICE = "set train.activation_checkpointing=true, or lower train.max_tokens"


class Trainer:
    @if_out_of_memory(_MEMORY_ADVICE)
    def __init__(self, task: Task, settings: "TrainSettings", run: RunFolder) -> None:
        """Prepare to train `task`, which holds the weights of the run's latest step, if any."""
        self.task, self.settings, self.run = task, settings, run
        self.device = best_device()
        self.max_tokens = settings.max_tokens
        self.precision = choose_precision(settings.precision, self.device, "bf16")
        for parameter in task.model.to(self.device).parameters():
            parameter.data = parameter.data.clone()  # off the file, which may soon be deleted
        self.optimizer = Optimizer(task, settings)
        self.history = run.history()
        if self.history.step:
            log.info(f"resuming {run.path} after step {self.history.step:,}")
            self.optimizer.load(run.folder(self.history.step) / OPTIMIZER)
        self.curves = TensorBoardLog(run.path / "curves", self.history.step)
        wait_for_all()

    @if_out_of_memory(_MEMORY_ADVICE)
    def train(self) -> None:
        history, settings = self.history, self.settings
        steps = self.task.steps()
        if settings.start_competes and not history.step and not history.validations:
            self._validate("start")
            self._save("start")
        left, saved_at = steps[history.step :], time.monotonic()
        with progress("train", len(steps), "steps", history.step) as bar, self.curves:
            batches = self._read("train", (step.indices for step in left))
            for step, examples in zip(left, batches, strict=True):
                loss = self.step(step, examples)
                bar.set_postfix(phase=step.phase, loss=loss, refresh=False)
                bar.update()
                if step.validates:
                    self._validate(step.phase)
                overdue = time.monotonic() - saved_at > 60 * settings.save_minutes
                if summed(self._tensor([step.validates or overdue])):
                    self._save(step.phase)
                    saved_at = time.monotonic()
        if rank() == 0:
            self.run.finish(history, settings.keep)
        wait_for_all()

    def step(self, step: Step, examples: Sequence[Any]) -> float:
        number = self.history.step + 1
        self.task.model.train()
        # Dividing by the whole batch's counts makes a step the same however it is split up.
        counts = summed(self._tensor(self.task.counts(examples))).clamp_min(1)
        losses = self._backward_within_memory(examples, step.phase, counts)
        norm = self.optimizer.gather()
        loss = float(summed(losses).sum())
        if not math.isfinite(loss + norm):
            raise StandfirstError(
                f"step {number} has a loss of {loss} and a gradient of {norm}, so training stopped "
                f"before that update, and {self.run.path} is sound: try a lower learning rate"
            )
        self.optimizer.step(step.rate)
        self.history.step = number
        parts = dict(zip(self.task.loss_names, losses.tolist(), strict=True))
        rates = self.optimizer.learning_rates()
        self.curves.add("train", number, loss=loss, gradient_norm=norm, **rates, **parts)
        return loss

    def _backward(self, examples: Sequence[Any], phase: Phase, counts: Tensor) -> Tensor:
        """Compute this process's gradients afresh, and return its share of each loss."""
        number = self.history.step + 1
        torch.manual_seed(bucket(f"{self.settings.seed} {number} {rank()}", 1 << 62))
        self.optimizer.begin(phase)
        losses = torch.zeros_like(counts)
        for sums in self._losses(examples, phase):
            if sums.requires_grad:  # Modal matching has nothing to learn from text alone.
                (sums / counts).sum().backward()
            losses += sums.detach() / counts
        return losses

    def _backward_within_memory(
        self, examples: Sequence[Any], phase: Phase, counts: Tensor
    ) -> Tensor:
        """Try `_backward` on ever smaller groups of examples, until the GPU holds one."""
        while True:
            try:
                return self._backward(examples, phase, counts)
            except torch.OutOfMemoryError:
                if all(len(group) == 1 for group in within_budget(examples, self.max_tokens)):
                    raise
            self.max_tokens //= 2
            log.warning(f"the GPU is full: going on with train.max_tokens={self.max_tokens}")

    @torch.no_grad()
    def _validate(self, phase: Phase) -> None:
        self.task.model.eval()
        size = self.task.validation_size
        totals = torch.zeros(2, len(self.task.loss_names), dtype=torch.float64, device=self.device)
        batches = np.array_split(np.arange(size), math.ceil(size / 32))
        with progress("validate", size, "examples") as bar:
            for batch, examples in zip(batches, self._read("validation", batches), strict=True):
                totals[0] += sum(self._losses(examples, phase))
                totals[1] += self._tensor(self.task.counts(examples))
                bar.update(len(batch))
        sums, counts = summed(totals)
        parts = dict(zip(self.task.loss_names, (sums / counts.clamp_min(1)).tolist(), strict=True))
        loss = sum(parts.values())
        if not math.isfinite(loss):
            raise StandfirstError(f"the validation loss is {loss}: try a lower learning rate")
        self.history.validations.append((self.history.step, loss))
        self.curves.add("validation", self.history.step, loss=loss, **parts)
        detail = ", ".join(f"{name} {value:.4f}" for name, value in parts.items())
        log.info(f"step {self.history.step:,}: validation loss {loss:.4f} ({detail})")

    def _losses(self, examples: Sequence[Any], phase: Phase) -> Iterator[Tensor]:
        for group in within_budget(examples, self.max_tokens):
            with autocast(self.precision, self.device):
                sums = self.task.losses(group, phase)
            yield sums
            release_freed_memory()

    def _read(self, split: str, batches: Iterable[Indices]) -> Iterator[Sequence[Any]]:
        """Yield this process's share of each batch, read while the one before is in use."""
        with ThreadPoolExecutor(1) as reader:
            ahead = None
            for batch in batches:
                ready, ahead = ahead, reader.submit(self.task.examples, split, process_share(batch))
                if ready:
                    yield ready.result()
            if ahead:
                yield ahead.result()

    def _save(self, phase: Phase) -> None:
        def write(folder: Path) -> None:
            self.task.save(folder, phase)
            self.optimizer.save(folder / OPTIMIZER)

        if rank() == 0:
            self.run.save(self.history, self.settings.keep, write)
        wait_for_all()

    def _tensor(self, values: Sequence[float]) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)
