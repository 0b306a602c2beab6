"""Loss curves for TensorBoard, written by the first process."""

from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from standfirst.model.training.processes import rank


class TensorBoardLog:
    def __init__(self, folder: Path, resumed_after: int) -> None:
        # The purge hides what an interrupted run logged after its last save.
        self._writer = SummaryWriter(folder, purge_step=resumed_after + 1) if rank() == 0 else None

    def add(self, group: str, step: int, **values: float) -> None:
        for name, value in values.items():
            if self._writer:
                self._writer.add_scalar(f"{group}/{name}", value, step)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        if self._writer:
            self._writer.close()
