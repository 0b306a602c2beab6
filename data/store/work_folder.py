"""The work folder, which remembers its inputs and its recipe from one command to the next."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from standfirst.data.errors import StandfirstError
from standfirst.data.recipe import Recipe, built_in_recipes, load_recipe, parse_assignments
from standfirst.data.store.atomic import locked, write_json, write_text
from standfirst.data.store.cache import is_writable
from standfirst.data.store.formats import require_format
from standfirst.data.store.keys import digest

MARKER = "standfirst-work.json"
FORMAT = 2  # Format 1 has no `location` and no `requests`.
RUN_FIELDS = {"summarize": "run", "caption": "caption_run"}
INPUT_FIELDS = "corpus", "kg", "gallery", "mix", "cache", "recipe_name", "assignments"
_USERS = "users"  # in a cache: the work folders that share it, whose shards `clean` must keep
_WRITTEN_OVER = "picker.json", "reproduction", "datasets/articles"  # fixed names in a work folder

Saved = dict[str, Any]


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
    requests: list[Saved] = field(default_factory=list)  # to summarise or caption inputs
    location: str | None = None  # where it lay when it was last written to
    as_opened: Saved = field(default_factory=dict)  # what it remembered before this command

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
        """Read what the folder remembers, changed by what is given. Nothing is written yet."""
        folder = folder.expanduser().resolve()
        saved = _read(folder)
        work = cls(folder, **saved, as_opened=saved)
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
        """Build its recipe. `fallback`, such as a checkpoint's, counts where none was named."""
        named = load_recipe(self.recipe_name) if self.recipe_name else fallback or Recipe()
        return named.changed(*self.assignments)

    def remember(self, *names: str) -> None:
        """Save these fields, and leave the others as any other command has saved them."""
        self._update(lambda saved: {name: getattr(self, name) for name in names})

    def add_request(self, request: Saved, replaces: Callable[[Saved], bool]) -> None:
        def changes(saved: Saved) -> Saved:
            kept = [other for other in saved.get("requests", []) if not replaces(other)]
            return {"requests": [*kept, request]}

        self._update(changes)

    def _update(self, changes: Callable[[Saved], Saved]) -> None:
        if not is_writable(self.folder):
            return
        self._require_own_names()
        with locked(self.folder / ".lock"):
            saved = _read(self.folder)
            wanted = saved | changes(saved) | {"location": str(self.folder)}
            if wanted != saved:
                write_json(self.folder / MARKER, {"format": FORMAT, **wanted})
        if is_writable(self.stages):
            self._register()

    def cache_users(self) -> list[Path]:
        """List the other work folders that have used this one's cache."""
        here = {self.folder}
        if self.location and not Path(self.location, MARKER).exists():
            here.add(Path(self.location))  # It was moved from there.
        return sorted(set(_users(self.stages)) - here)

    def forget_user(self, folder: Path) -> None:
        (self.stages / _USERS / digest(folder)).unlink(missing_ok=True)

    def _register(self) -> None:
        """Tell the cache that this folder uses it, and no longer the place that it came from."""
        entry = self.stages / _USERS / digest(self.folder)
        if not entry.exists():
            write_text(entry, str(self.folder))
        if self.location and self.location != str(self.folder):
            origin = Path(self.location)
            if not self.cache or not (origin / MARKER).exists():
                self.forget_user(origin)

    def _require_own_names(self) -> None:
        if (self.folder / MARKER).exists() or (self.folder / "stages" / _USERS).exists():
            return
        for path in (self.folder / name for name in _WRITTEN_OVER):
            if path.exists():
                raise StandfirstError(f"a work folder would write over {path}: give another --work")


def _users(cache: Path) -> list[Path]:
    return [Path(entry.read_text(encoding="utf-8")) for entry in cache.glob(f"{_USERS}/[!.]*")]


def _read(folder: Path) -> dict[str, Any]:
    if not (folder / MARKER).exists():
        return {}
    try:
        saved: dict[str, Any] = json.loads((folder / MARKER).read_bytes())
    except ValueError:
        raise StandfirstError(f"{folder / MARKER} is damaged: delete it and run again") from None
    require_format(saved.pop("format"), FORMAT, folder)
    if "location" not in saved and len(users := _users(folder / "stages")) == 1:
        saved["location"] = str(users[0])  # Format 1 has it only there.
    origin = Path(saved.get("location", folder))
    if origin == folder:
        return saved
    return {
        name: value if name == "location" else _relocated(value, origin, folder)
        for name, value in saved.items()
    }


def _relocated(value: Any, origin: Path, folder: Path) -> Any:
    """Point remembered paths at what was copied or moved together with the work folder."""
    if isinstance(value, dict):
        return {
            _relocated(key, origin, folder): _relocated(item, origin, folder)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_relocated(item, origin, folder) for item in value]
    if not isinstance(value, str):
        return value
    if not os.path.isabs(value):
        setting, equals, path = value.partition("=")
        return setting + equals + _relocated(path, origin, folder) if equals else value
    beside = os.path.normpath(folder / os.path.relpath(value, origin))
    return beside if os.path.exists(beside) else value


def _absolute(name: str) -> str:
    """Make a path hold from any directory. What is no path may be a data set's name."""
    path = Path(name).expanduser()
    return str(path.absolute()) if path.exists() else name
