"""Adam for a model with pretrained, new and sparse parameters, whose state saves without pickle."""

from pathlib import Path
from typing import TYPE_CHECKING

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from standfirst.model.training.order import Phase
from standfirst.model.training.processes import sum_gradients
from standfirst.model.training.task import Task
from standfirst.runtime.kernels import scale_in_place

if TYPE_CHECKING:  # The trainer runs without pydantic.
    from standfirst.data.settings.training import TrainSettings


class Optimizer:
    def __init__(self, task: Task, settings: "TrainSettings") -> None:
        self.task, self.clip = task, settings.clip
        self.named = dict(task.model.named_parameters())
        tables = {
            m.weight for m in task.model.modules() if isinstance(m, nn.Embedding) and m.sparse
        }
        self.dense = [p for p in self.named.values() if p not in tables]
        self.sparse = [p for p in self.named.values() if p in tables]
        pretrained = {p for name, p in self.named.items() if task.is_pretrained(name)}
        # Each group is named by the setting that gives its full rate.
        groups = {
            "learning_rate": [p for p in self.dense if p in pretrained],
            "new_learning_rate": [p for p in self.dense if p not in pretrained],
        }
        self.full_rates: dict[str, float] = {name: getattr(settings, name) for name in groups}
        dense_groups = [{"params": group, "setting": name} for name, group in groups.items()]
        self.adams: list[torch.optim.Optimizer] = [torch.optim.Adam(dense_groups, fused=True)]
        if self.sparse:
            sparse_group = {"params": self.sparse, "setting": "new_learning_rate"}
            self.adams.append(torch.optim.SparseAdam([sparse_group]))
        self.groups = [group for adam in self.adams for group in adam.param_groups]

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
            if parameter.grad is not None:
                parameter.grad = parameter.grad.coalesce()
        found = (p.grad for p in dense + self.sparse if p.grad is not None)
        gradients = [gradient.values() if gradient.is_sparse else gradient for gradient in found]
        norm = float(torch.nn.utils.get_total_norm(gradients))
        if 0 < self.clip < norm:
            scale_in_place(gradients, self.clip / norm)
        return norm

    def step(self, rate: float) -> None:
        """Update the weights, at this share of the full learning rates."""
        for group in self.groups:
            group["lr"] = rate * self.full_rates[group["setting"]]
        with torch.sparse.check_sparse_tensor_invariants(False):
            for adam in self.adams:
                adam.step()

    def learning_rates(self) -> dict[str, float]:
        """Return the last step's rates by setting, for the groups that it trained."""
        return {
            group["setting"]: group["lr"]
            for group in self.groups
            if any(parameter.requires_grad for parameter in group["params"])
        }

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
            adam = self.adams[1 if sparse else 0]
            if sparse and kind == "step":
                adam.state[parameter][kind] = int(value)
            else:
                adam.state[parameter][kind] = value.to(parameter.device, copy=True)
