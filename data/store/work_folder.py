"""The work folder, which remembers its inputs and its recipe from one command to the next."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from standfirst.data.errors import StandfirstError
from standfirst.data.recipe import Recipe, built_in_recipes, load_recipe, parse_assignments
from standfirst.data.store.atomic import locked, write_json

MARKER = "standfirst-work.json"
FORMAT = 1
RUN_FIELDS = {"summarize": "run", "caption": "caption_run"}


@dataclass
class WorkFolder:
    folder: Path
    corpus: str | None = None
    kg: str | None = None
    gallery: str | None = None
    mix: dict[str, float] = field(default_factory=dict)  # more corpora of captions, with ratios
    cache: str | None = None
    recipe_name: str | None = None
    assignments: list[str] = field(default_factory=list)
    graph_key: str | None = None  # of the last graph, which a slightly changed corpus keeps
    run: str | None = None  # the last training run that finished
    caption_run: str | None = None

    @classmethod
    def open(
        cls,
        folder: Path,
        corpus: str | None = None,
        kg: str | None = None,
        cache: str | None = None,
        recipe: str | None = None,
        assignments: Sequence[str] = (),
        gallery: str | None = None,
        mix: Sequence[tuple[str, float]] = (),
    ) -> "WorkFolder":
        """What the folder remembers, changed by what is given. Nothing is written yet."""
        folder = folder.expanduser().resolve()
        work = cls(folder, **_read(folder))
        if corpus:
            work.corpus = _absolute(corpus)
        if kg:
            work.kg = None if kg == "corpus" else _absolute(kg)
        if gallery:
            work.gallery = None if gallery == "none" else str(Path(gallery).expanduser().absolute())
        if mix:
            work.mix = {_absolute(path): ratio for path, ratio in mix if path != "none"}
        if cache:
            work.cache = str(Path(cache).expanduser().resolve())
        if recipe:
            work.recipe_name = recipe if recipe in built_in_recipes() else _absolute(recipe)
            work.assignments = []
        settings = parse_assignments([*work.assignments, *assignments])
        work.assignments = [f"{name}={value}" for name, value in settings.items()]
        return work

    @property
    def stages(self) -> Path:
        return Path(self.cache) if self.cache else self.folder / "stages"

    def recipe(self, fallback: Recipe | None = None) -> Recipe:
        """`fallback`, such as a checkpoint's recipe, counts where none was ever named."""
        named = load_recipe(self.recipe_name) if self.recipe_name else fallback or Recipe()
        return named.changed(*self.assignments)

    def remember(self, *names: str) -> None:
        """Save these fields, and leave the others as any other command has saved them."""
        with locked(self.folder / ".lock"):
            saved = _read(self.folder)
            wanted = saved | {name: getattr(self, name) for name in names}
            if wanted != saved:
                write_json(self.folder / MARKER, {"format": FORMAT, **wanted})

    def remember_inputs(self) -> None:
        self.remember("corpus", "kg", "gallery", "mix", "cache", "recipe_name", "assignments")


def _read(folder: Path) -> dict[str, Any]:
    if not (folder / MARKER).exists():
        return {}
    try:
        saved: dict[str, Any] = json.loads((folder / MARKER).read_bytes())
    except ValueError:
        raise StandfirstError(f"{folder / MARKER} is damaged: delete it and run again") from None
    if saved.pop("format") > FORMAT:
        raise StandfirstError(f"{folder} was written by a later standfirst: upgrade to use it")
    return saved


def _absolute(name: str) -> str:
    """A path that holds from any directory. What is no path may be a data set's name."""
    path = Path(name).expanduser()
    return str(path.absolute()) if path.exists() else name
