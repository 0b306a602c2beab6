"""The rules of the source's layout, which hold for every module."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import jedi
import pytest

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "app": {"app", "pipeline", "model", "runtime", "data"},
    "pipeline": {"pipeline", "runtime", "data"},
    "model": {"model", "runtime", "data"},
    "runtime": {"runtime", "data"},
    "data": {"data"},
}


def module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(["standfirst", *(part for part in parts if part not in ("app", "__init__"))])


MODULES = {module_name(path): path for top in MAY_IMPORT for path in (ROOT / top).rglob("*.py")}


def imports(path):
    """Every module that a file imports anywhere, in a function or for type checking too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if name in MODULES else node.module


GRAPH = {name: set(imports(path)) & MODULES.keys() for name, path in MODULES.items()}


def layer(name):
    return MODULES[name].relative_to(ROOT).parts[0]


def test_imports_go_one_way():
    wrong = [
        (name, other)
        for name, others in GRAPH.items()
        for other in others
        if layer(other) not in MAY_IMPORT[layer(name)]
    ]
    assert wrong == [] and len(GRAPH["standfirst.api"]) > 5


def test_imports_make_no_circle():
    assert len(list(graphlib.TopologicalSorter(GRAPH).static_order())) == len(MODULES)


def test_data_imports_no_torch():
    names = [name for name in MODULES if layer(name) == "data"]
    assert not [n for n in names for other in imports(MODULES[n]) if other.startswith("torch")]
    script = f"import sys, {', '.join(names)}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    "source, name, target",
    [
        ("app/summarize.py", "Pipeline", "pipeline/planner.py"),
        ("pipeline/stage.py", "Store", "data/store/shards.py"),
        ("model/summarizers.py", "model_identity", "runtime/weights.py"),
    ],
)
def test_an_editor_finds_a_definition_in_another_folder(source, name, target):
    lines = (ROOT / source).read_text().splitlines()
    number, line = next((n, t) for n, t in enumerate(lines, 1) if re.search(rf"\b{name}\b", t))
    environment = jedi.create_environment(sys.executable, safe=False)
    script = jedi.Script(path=ROOT / source, environment=environment)
    (definition,) = script.goto(number, line.rindex(name) + 1, follow_imports=True)
    assert definition.module_path.resolve() == (ROOT / target).resolve()
