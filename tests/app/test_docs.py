import re
from pathlib import Path

from builders import ARTICLES

from standfirst.cli.demo import SAMPLE
from standfirst.cli.main import COMMANDS
from standfirst.data.recipe import Recipe, load_recipe

ROOT = Path(__file__).parents[2]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", PAGES[ROOT / "docs" / page], re.DOTALL)[1]


def test_every_setting_is_documented():
    rows = "\n".join(re.findall(r"(?m)^\|.*", "\n".join(PAGES.values())))
    assert [name for name in Recipe().settings() if f"`{name}`" not in rows] == []


def test_every_documented_command_and_link_exists():
    for path, text in PAGES.items():
        code = " ".join(re.findall(r"```sh.*?```|`[^`\n]+`", text, re.DOTALL))
        for command in re.findall(r"\bstandfirst ([a-z]+)", code):
            assert command in COMMANDS
        for target in re.findall(r"\]\(([^)#]+)", text):
            assert (path.parent / target).exists(), target


def test_the_recipe_example_loads(tmp_path):
    (tmp_path / "r.toml").write_text(block("recipes.md", "toml"))
    assert load_recipe(str(tmp_path / "r.toml")).train.epochs == 2


def test_the_python_example_runs(tiny, capsys):
    code = block("python.md", "python").replace("Summarizer()", f"Summarizer(recipe='{tiny}')")
    exec(
        code, {"title": "Cats", "text": ARTICLES[3]["text"], "images": [SAMPLE / "images/cat.jpg"]}
    )
    assert capsys.readouterr().out.endswith("cat.jpg\n")


def test_the_data_set_example_runs(cli, msmo, tiny, capsys):
    assert cli("run", "vision", "--corpus", msmo / "data1", "--recipe", tiny).status == 0
    exec(re.findall(r"```python\n(.*?)```", PAGES[ROOT / "docs/python.md"], re.DOTALL)[1], {})
    assert "torch.Size([3, 5, 32])" in capsys.readouterr().out
