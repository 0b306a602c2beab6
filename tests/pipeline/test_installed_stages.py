import importlib
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from builders import write_msmo_article
from PIL import Image
from safetensors.numpy import load_file

import standfirst
from standfirst.data.store.rows import tensor_column
from standfirst.pipeline import catalog
from standfirst.pipeline.stage import ArticleStage

EXAMPLE = Path(__file__).parents[2] / "examples/colour_stage"


@pytest.fixture(scope="module")
def site_packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    source = shutil.copytree(EXAMPLE, folder / "source")
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", folder / "site", source], check=True, capture_output=True)
    return folder / "site"


@pytest.fixture
def installed(site_packages, monkeypatch):
    monkeypatch.syspath_prepend(site_packages)
    importlib.invalidate_caches()
    catalog.installed_stages.cache_clear()
    yield
    catalog.installed_stages.cache_clear()


def test_the_example_is_short():
    assert len((EXAMPLE / "standfirst_colours.py").read_text().splitlines()) < 60


def test_an_installed_stage_is_resumed_exported_and_cleaned(installed, cli):
    Path("photos").mkdir()
    Image.new("RGB", (9, 9), (255, 0, 100)).save("photos/a.png")
    Path("photos/broken.png").write_bytes(b"no image")
    counts = cli("run", "colours", "--corpus", "photos", "--json").json["colours"]
    assert counts == {"computed": 1, "reused": 0, "failed": 1}
    Image.new("RGB", (9, 9)).save("photos/b.png")
    assert cli("run", "colours", "--json").json["colours"]["computed"] == 1
    assert cli("status", "--json").json["colours"]["done"] == 2
    assert "colours: " in cli("failed").out

    first, _ = cli("export", "colours", "--set", "stages.colours.bins=2").lines
    assert first == {"image": "a.png", "tokens": [[0, 1], [1, 0], [1, 0]]}
    assert standfirst.open_dataset()[0]["colours_tokens"] == [first["tokens"]]
    (unused,) = map(Path, cli("clean", "--yes", "--json").json["paths"])
    assert unused.parent.name == "colours" and len(list(unused.parent.iterdir())) == 1


@pytest.mark.parametrize("setting", ["colours.bins=0", "colours.bin=2", "colors.bins=2"])
def test_a_wrong_setting_of_an_installed_stage_is_named(installed, cli, msmo, setting):
    error = cli("run", "colours", "--corpus", msmo, "--set", f"stages.{setting}").error
    assert f"stages.{setting.partition('.')[0]}" in error


@dataclass
class Lengths(ArticleStage):
    name = "lengths"

    def compute(self, prepared):
        values = np.float32([[[len(a.title) / 9, len(a.text) / 99]] for a in prepared])
        return pa.record_batch({"tokens": tensor_column(values)})


def test_egms_learns_from_the_tokens_of_images_and_articles(
    installed, cli, msmo, tiny, monkeypatch
):
    monkeypatch.setattr(catalog, "BUILT_IN", [*catalog.BUILT_IN, Lengths])
    corpus = shutil.copytree(msmo, "corpus")
    write_msmo_article(Path("corpus/data1"), "long", body="Words and words . " * 900, images=[1, 2])
    given = "--corpus", corpus, "--recipe", tiny, "--set", "model.tokens=colours,lengths"
    checkpoint = Path(cli("train", *given, "--json").json["checkpoint"])
    weights = load_file(checkpoint / "guidance.safetensors")
    assert weights["image_tokens.colours.projection.weight"].shape == (32, 8)
    assert weights["article_tokens.lengths.projection.weight"].shape == (32, 2)

    def scores():
        results = standfirst.Summarizer(checkpoint, captioner="none").summarize(msmo / "test_data")
        return [image.signals["scorer"] for result in results for image in result.images]

    before = scores()
    for stage in Lengths, catalog.installed_stages()[-1]:
        with monkeypatch.context() as patch:
            noise = np.random.default_rng(0).normal(0, 9, (1, 2) if stage is Lengths else (3, 8))
            column = lambda rows, noise=noise: tensor_column(np.float32([noise] * len(rows)))  # noqa: E731
            patch.setattr(
                stage,
                "compute",
                lambda _, rows, column=column: pa.record_batch({"tokens": column(rows)}),
            )
            assert scores() != before
    assert scores() == before

    catalog.installed_stages.cache_clear()
    monkeypatch.setattr(catalog, "BUILT_IN", catalog.BUILT_IN[:-1])
    assert "no stage lengths" in cli("summarize", corpus, "--checkpoint", checkpoint).error
