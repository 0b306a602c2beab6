"""Adam for a model with pretrained, new and sparse parameters, whose state saves without pickle."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from standfirst.data.settings.training import TrainSettings
from standfirst.model.training.order import Phase
from standfirst.model.training.processes import sum_gradients
from standfirst.model.training.task import Task


class Optimizer:
    def __init__(self, task: Task, settings: TrainSettings) -> None:
        self.task, self.clip = task, settings.clip
        self.named = dict(task.model.named_parameters())
        tables = {
            m.weight for m in task.model.modules() if isinstance(m, nn.Embedding) and m.sparse
        }
        self.dense = [p for p in self.named.values() if p not in tables]
        self.sparse = [p for p in self.named.values() if p in tables]
        pretrained = {p for name, p in self.named.items() if task.is_pretrained(name)}
        groups = [
            {"params": [p for p in self.dense if (p in pretrained) == old], "lr": rate}
            for old, rate in [(True, settings.learning_rate), (False, settings.new_learning_rate)]
        ]
        self.adams: list[torch.optim.Optimizer] = [torch.optim.Adam(groups, fused=True)]
        if self.sparse:
            self.adams.append(torch.optim.SparseAdam(self.sparse, settings.new_learning_rate))
        self.full_rates = [
            (group, group["lr"]) for adam in self.adams for group in adam.param_groups
        ]

    def begin(self, phase: Phase) -> None:
        for name, parameter in self.named.items():
            parameter.requires_grad_(self.task.trains(name, phase))
            parameter.grad = None

    def gather(self) -> float:
        """Sum the gradients over all processes, clip them, and return their norm."""
        dense = [parameter for parameter in self.dense if parameter.requires_grad]
        for parameter in dense:
            if parameter.grad is None:  # as it would be if another process had used it
                parameter.grad = torch.zeros_like(parameter)
        sum_gradients(dense, self.sparse)
        for parameter in self.sparse:
            parameter.grad = None if parameter.grad is None else parameter.grad.coalesce()
        found = (p.grad for p in dense + self.sparse if p.grad is not None)
        gradients = [gradient.values() if gradient.is_sparse else gradient for gradient in found]
        norm = float(torch.nn.utils.get_total_norm(gradients))
        if 0 < self.clip < norm:
            torch._foreach_mul_(gradients, self.clip / norm)
        return norm

    def step(self, rate: float) -> None:
        for group, full_rate in self.full_rates:
            group["lr"] = rate * full_rate
        with torch.sparse.check_sparse_tensor_invariants(False):
            for adam in self.adams:
                adam.step()

    def save(self, path: Path) -> None:
        names: dict[torch.Tensor, str] = {parameter: name for name, parameter in self.named.items()}
        state = {
            f"{names[parameter]}/{kind}": torch.as_tensor(value)
            for adam in self.adams
            for parameter, values in adam.state.items()
            for kind, value in values.items()
        }
        save_file(state, path)

    def load(self, path: Path) -> None:
        for key, value in load_file(path).items():
            name, kind = key.split("/")
            parameter = self.named[name]
            sparse = any(parameter is table for table in self.sparse)
            restored = (
                int(value) if sparse and kind == "step" else value.to(parameter.device, copy=True)
            )
            self.adams[sparse].state[parameter][kind] = restored
