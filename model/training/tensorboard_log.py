"""Loss curves for TensorBoard, written by the first process."""

import logging
from pathlib import Path
from typing import Any

from standfirst.model.training.processes import rank

log = logging.getLogger(__name__)


class TensorBoardLog:
    def __init__(self, folder: Path, resumed_after: int) -> None:
        self._writer: Any = None
        if rank() != 0:
            return
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ImportError:
            log.warning("TensorBoard is not installed, so this run writes no curves")
            return
        # The purge hides what an interrupted run logged after its last save.
        self._writer = SummaryWriter(folder, purge_step=resumed_after + 1)

    def add(self, group: str, step: int, **values: float) -> None:
        for name, value in values.items():
            if self._writer:
                self._writer.add_scalar(f"{group}/{name}", value, step)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        if self._writer:
            self._writer.close()
