"""A training run on disk: its latest step, its best steps, and nothing else.

Each step's folder appears whole or not at all. It is a checkpoint with the run's history; the
latest one has the optimiser's state too.
"""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from standfirst.data.errors import StandfirstError
from standfirst.data.store.atomic import atomic, remove, sweep, write_json

OPTIMIZER = "optimizer.safetensors"
_HISTORY, _FINISHED = "history.json", "finished.json"


@dataclass
class History:
    step: int = 0
    validations: list[tuple[int, float]] = field(default_factory=list)  # step, loss


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def choose(cls, runs: Path, settings: str, data: str, restart: bool) -> "RunFolder":
        """Return the folder for these settings and data; both are hashes."""
        chosen = cls(runs / f"{settings[:8]}-{data[:8]}")
        for other in map(cls, runs.glob(f"{settings[:8]}-*")):
            interrupted = other.latest() and not other.best()
            if restart and (interrupted or other == chosen):
                remove(other.path)
            elif interrupted and other != chosen:
                raise StandfirstError(
                    f"{other.path} was interrupted, and the corpus, its features or its graph have "
                    "changed since: put them back to resume it, or discard it with --restart"
                )
        return chosen

    def folder(self, step: int) -> Path:
        return self.path / f"step-{step:07}"

    def latest(self) -> Path | None:
        return max(self.path.glob("step-*"), default=None)

    def history(self) -> History:
        latest = self.latest()
        saved = json.loads((latest / _HISTORY).read_bytes()) if latest else {}
        return History(saved.get("step", 0), list(map(tuple, saved.get("validations", []))))

    def save(self, history: History, keep: int, write: Callable[[Path], None]) -> None:
        sweep(self.path)
        with atomic(self.folder(history.step)) as folder:
            folder.mkdir()
            write(folder)
            (folder / _HISTORY).write_text(json.dumps(asdict(history)))
        self._prune(history, keep)

    def finish(self, history: History, keep: int) -> None:
        self._prune(history, keep)
        best = [(self.folder(step).name, loss) for step, loss in _ranked(history)[:keep]]
        write_json(self.path / _FINISHED, best)
        (self.folder(history.step) / OPTIMIZER).unlink(missing_ok=True)

    def best(self) -> list[tuple[Path, float]]:
        """List the kept checkpoints and their validation losses, best first, once it finishes."""
        finished = self.path / _FINISHED
        best = json.loads(finished.read_bytes()) if finished.exists() else []
        return [(self.path / name, loss) for name, loss in best]

    def _prune(self, history: History, keep: int) -> None:
        best = {self.folder(step) for step, _ in _ranked(history)[:keep]}
        for folder in set(self.path.glob("step-*")) - {self.folder(history.step)}:
            if folder in best:
                (folder / OPTIMIZER).unlink(missing_ok=True)
            else:
                remove(folder)


def _ranked(history: History) -> list[tuple[int, float]]:
    """Sort the validations by their loss, and then by their step."""
    return sorted(history.validations, key=lambda validation: validation[::-1])
