"""A checkpoint: one folder with all that inference needs, and no pickle.

checkpoint.json        the format, the task, the recipe, and what the model was trained on

A summarizer's also has these; each kind of captioner saves its own files.

text/                  BART and its tokenizer, as transformers saves them
guidance.safetensors   what EGMS adds, if the corpus had images
graph.arrow            the graph, for linking new articles
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from standfirst.data.errors import StandfirstError, one_line
from standfirst.data.recipe import Recipe
from standfirst.data.store.formats import require_format

FORMAT = 2  # Format 1's recipe lacks the later settings, which then have their defaults.
INFO, TEXT, GUIDANCE, GRAPH = "checkpoint.json", "text", "guidance.safetensors", "graph.arrow"


class CheckpointInfo(BaseModel):
    format: int = FORMAT
    id: str  # differs between any two sets of weights
    task: Literal["summarize", "caption"] = "summarize"
    recipe: Recipe
    tuned: bool = True  # False for the untouched starting model
    encoder: dict[str, Any] = {}  # what made the visual features
    summary_lengths: tuple[int, int] | None = None  # of short and long training summaries

    def save(self, folder: Path) -> None:
        (folder / INFO).write_text(self.model_dump_json(indent=2), encoding="utf-8")


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    info: CheckpointInfo

    @classmethod
    def open(cls, folder: Path | str, task: str | None = "summarize") -> "Checkpoint":
        path = Path(folder, INFO).expanduser()
        if not path.is_file():
            problem = f"has no {INFO}" if path.parent.exists() else "does not exist"
            raise StandfirstError(f"the checkpoint {folder} {problem}")
        try:
            require_format(json.loads(path.read_bytes())["format"], FORMAT, folder)
            info = CheckpointInfo.model_validate_json(path.read_bytes())
        except (ValueError, KeyError, ValidationError) as error:
            raise StandfirstError(f"{path} is damaged: {one_line(error)}") from None
        if task and info.task != task:
            raise StandfirstError(f"{folder} was trained with --task {info.task}, not {task}")
        return cls(path.parent.resolve(), info)

    @property
    def sees_images(self) -> bool:
        return bool(self.info.encoder)

    @property
    def graph_shard(self) -> Path | None:
        return self.folder / GRAPH if (self.folder / GRAPH).exists() else None

    def check_encoder(self, encoder: dict[str, Any]) -> None:
        """Refuse visual tokens from other weights, which would give nonsense without any error."""
        for setting, trained_on in self.info.encoder.items():
            if encoder.get(setting, trained_on) != trained_on:
                raise StandfirstError(
                    f"{self.folder} was trained on visual tokens from another {setting} "
                    f"({self.info.recipe.settings()[setting]}, {trained_on}) than these shards "
                    f"({encoder[setting]}): set {setting} to what it was trained with"
                )
