"""The processes that `torchrun` starts. With one process, each of these does nothing."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch.distributed as dist
from torch import Tensor, nn

from standfirst.runtime.devices import best_device


@contextmanager
def process_group() -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or dist.is_initialized():
        yield
        return
    backend = "nccl" if best_device().type == "cuda" else "gloo"
    dist.init_process_group(backend, timeout=timedelta(hours=1))
    yield
    dist.destroy_process_group()


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def process_share(items: Any) -> Any:
    """Return the items that fall to this process."""
    return items[rank() :: dist.get_world_size()] if dist.is_initialized() else items


def summed(values: Tensor) -> Tensor:
    if dist.is_initialized():
        dist.all_reduce(values)
    return values


def wait_for_all() -> None:
    if dist.is_initialized():
        dist.barrier()


def sum_gradients(dense: Sequence[nn.Parameter], sparse: Sequence[nn.Parameter]) -> None:
    """Sum the gradients over all processes.

    DistributedDataParallel has no sparse gradients on GPUs, and fixes which parameters train when
    it is built.
    """
    if not dist.is_initialized():
        return
    gradients = [parameter.grad for parameter in dense if parameter.grad is not None]
    transfers = [dist.all_reduce(gradient, async_op=True) for gradient in gradients]
    for transfer in filter(None, transfers):
        transfer.wait()
    for parameter in sparse:
        gathered: list[Any] = [None] * dist.get_world_size()
        dist.all_gather_object(gathered, None if parameter.grad is None else parameter.grad.cpu())
        if found := [gradient for gradient in gathered if gradient is not None]:
            parameter.grad = sum(found[1:], found[0]).to(parameter.device)
