"""Recipes: every setting that shapes a result, typed and validated. The defaults are `default`."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import (
    Field,
    ValidationError,
)

from standfirst.data.errors import StandfirstError, utf8_required
from standfirst.data.settings.captions import CaptionSettings, FaceSettings, OcrSettings
from standfirst.data.settings.corpus import Columns
from standfirst.data.settings.decoding import DecodeSettings
from standfirst.data.settings.entities import GraphSettings, LinkSettings
from standfirst.data.settings.features import RegionSettings, TeacherSettings, VisionSettings
from standfirst.data.settings.picking import PickSettings
from standfirst.data.settings.section import MAY_BE_PATH, Section
from standfirst.data.settings.training import EvalSettings, ModelSettings, TrainSettings

BUILT_IN = Path(__file__).with_name("recipes")


class Recipe(Section):
    columns: Columns = Columns()
    vision: VisionSettings = VisionSettings()
    teacher: TeacherSettings = TeacherSettings()
    ocr: OcrSettings = OcrSettings()
    faces: FaceSettings = FaceSettings()
    regions: RegionSettings = RegionSettings()
    graph: GraphSettings = GraphSettings()
    link: LinkSettings = LinkSettings()
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()
    decode: DecodeSettings = DecodeSettings()
    pick: PickSettings = PickSettings()
    caption: CaptionSettings = CaptionSettings()
    eval: EvalSettings = EvalSettings()
    stages: dict[str, dict[str, Any]] = Field(default={})  # Installed stages check their own.

    def changed(self, *assignments: str) -> "Recipe":
        """Apply `section.key=value` assignments, whose values need no quotes."""
        return self._with(parse_assignments(assignments), "--set")

    def settings(self) -> dict[str, Any]:
        return _flatten(self.model_dump())

    def _with(self, settings: Mapping[str, Any], source: str) -> "Recipe":
        sections, known = self.model_dump(), self.settings()
        for name, value in settings.items():
            if of_stage := re.fullmatch(r"stages\.(\w+)\.(\w+)", name):
                sections["stages"].setdefault(of_stage[1], {})[of_stage[2]] = value
                continue
            if name not in known:
                same_key = [other for other in known if other.endswith(f".{name}")]
                nearest = (same_key or difflib.get_close_matches(name, known, 1, 0))[0]
                raise StandfirstError(f"{source}: unknown setting {name}; did you mean {nearest}?")
            section, key = name.split(".")
            sections[section][key] = value
        try:
            return Recipe.model_validate(sections)
        except ValidationError as error:
            fault = error.errors()[0]
            name = ".".join(map(str, fault["loc"][:2]))
            raise StandfirstError(f"{source}: {name}={fault['input']}: {fault['msg']}") from None


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    settings = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise StandfirstError(f"--set takes key=value, not '{assignment}'")
        settings[name.strip().lower()] = value.strip()
    return _anchored(settings, Path())


def _anchored(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Make local paths absolute, since work folders and checkpoints are used from elsewhere."""
    paths = {
        name: folder / os.path.expanduser(value)
        for name, value in settings.items()
        if _may_be_path(name) and value and isinstance(value, str)
    }
    return settings | {name: os.path.abspath(p) for name, p in paths.items() if os.path.exists(p)}


def built_in_recipes() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def load_recipe(name: str) -> Recipe:
    """Load a built-in recipe, or a TOML file that changes the one named by its `base`."""
    path = BUILT_IN / f"{name}.toml" if name in built_in_recipes() else Path(name)
    choices = ", ".join(built_in_recipes())
    if not path.is_file():
        raise StandfirstError(f"no recipe {name}: give a TOML file or one of {choices}")
    try:
        with utf8_required(path):
            settings = _flatten(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except tomllib.TOMLDecodeError as error:
        raise StandfirstError(f"{path} is not valid TOML: {error}") from None
    base = settings.pop("base", None)
    if base is not None and base not in built_in_recipes():
        raise StandfirstError(f"{path}: base is '{base}', but must be one of {choices}")
    recipe = load_recipe(base) if base else Recipe()
    return recipe._with(_anchored(settings, path.parent), str(path))


def _flatten(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= (
            _flatten(value, f"{prefix}{key.lower()}.")
            if isinstance(value, dict)
            else {prefix + key.lower(): value}
        )
    return flat


def _may_be_path(setting: str) -> bool:
    section, _, key = setting.partition(".")
    fields = getattr(getattr(Recipe(), section, None), "__pydantic_fields__", {})
    return key in fields and MAY_BE_PATH in fields[key].metadata
