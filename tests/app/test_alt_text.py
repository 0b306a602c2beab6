"""The pretrained captioner through the commands: with no training, and tuned with LoRA."""

import json
import re
import shutil
import time
from pathlib import Path

import builders
import pytest
from detectors import DLIB, make_gallery, sign
from PIL import Image

from standfirst import Captioner
from standfirst.cli.main import main

COLOURS = {"red": (220, 20, 20), "blue": (20, 20, 220)}
LORA = "caption.model=lora", "caption.steps=45", "caption.learning_rate=1e-2"
LORA = [f"--set={setting}" for setting in (*LORA, "train.precision=fp32")]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Squares of two colours with their alt text, one damaged, and some with a mere file name."""
    folder, rows = tmp_path_factory.mktemp("archive"), []
    for number, split in enumerate(["train"] * 12 + ["validation"] * 2 + ["test"] * 2):
        colour, name = list(COLOURS)[number % 2], f"{number}.png"
        shade = tuple(channel + number for channel in COLOURS[colour])
        Image.new("RGB", (40, 40), shade).save(folder / name)
        text = f"a {colour} square lies on <image>sand" if number > 3 else "IMG_0001.jpg"
        rows.append({"images": [name], "captions": [text], "split": split})
    (folder / "4.png").write_bytes(builders.photo(0)[:300])
    return builders.write_jsonl(folder / "alt.jsonl", rows)


@pytest.fixture(scope="module")
def tuned(archive, tiny):
    work = archive.parent / "work"
    given = "--corpus", archive, "--recipe", tiny, "--work", work, *LORA
    assert main(["train", "--task", "caption", *map(str, given)]) == 0
    return work


def test_images_get_alt_text_with_no_checkpoint_and_a_damaged_one_fails_alone(cli, archive, tiny):
    images = [archive.with_name(f"{number}.png") for number in (3, 4, 5)]
    first, damaged, last = cli("caption", *images, "--recipe", tiny, "--json").lines
    assert damaged["caption"] is None
    assert all(re.fullmatch(r"[A-Z][^.]{0,38}\.", row["caption"]) for row in (first, last))


def test_a_recipe_with_no_pretrained_captioner_says_what_to_do(cli, archive, tiny):
    outcome = cli("caption", archive, "--recipe", tiny, "--set", "caption.pretrained=")
    assert "train --task caption" in outcome.error


def test_tuning_learns_an_archives_own_alt_text(cli, tuned, monkeypatch):
    monkeypatch.setenv("PATH", "")  # METEOR's Java takes long to start.
    scores = cli("eval", "--task", "caption", "--work", tuned, "--json").json
    rows = map(json.loads, Path(scores["predictions"]).read_text().splitlines())
    assert [row["caption"] for row in rows] == [
        "A red square lies on sand.",
        "A blue square lies on sand.",
    ]
    given = "--task", "caption", "--work", tuned, "--checkpoint", "none", "--json"
    untuned = cli("eval", *given).json
    assert untuned["checkpoints"] == [] and untuned["rougeL"] < scores["rougeL"]


def test_an_adapter_finds_its_own_model_and_refuses_another(cli, tuned, archive, tmp_path):
    checkpoint = shutil.copytree(min(tuned.glob("runs/*/step-*")), tmp_path / "moved")
    assert {path.suffix for path in checkpoint.iterdir()} == {".json", ".safetensors"}
    given = "caption", archive.with_name("15.png"), "--checkpoint", checkpoint, "--json"
    assert cli(*given, "--recipe", "default").json["caption"] == "A blue square lies on sand."
    builders.save_smolvlm(tmp_path / "other", seed=1)
    assert "tuned on other weights" in cli(*given, "--set", "caption.pretrained=other").error
    (checkpoint / "adapter_model.safetensors").write_bytes(b"cut short")
    assert "is damaged" in cli(*given).error


def test_interrupted_tuning_ends_where_one_left_alone_does(cli, spawn, tuned, archive, tiny):
    given = "train", "--task", "caption", "--corpus", archive, "--recipe", tiny, *LORA, "--json"
    process = spawn(*given)
    while not any(Path("work").glob("runs/*/step-0000020")):
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    resumed, alone = cli(*given), cli(*given, "--work", tuned)
    assert "resuming" in resumed.err and "4.png is left out" in resumed.err
    assert resumed.json["validation_loss"] == alone.json["validation_loss"]


def test_a_real_model_names_only_from_the_gallery_and_quotes_only_what_was_read(
    test_data, tmp_path
):
    lfw = test_data / "faces/lfw"
    known, famous = (sorted((lfw / n).iterdir())[5] for n in ("Colin_Powell", "George_W_Bush"))
    gallery = make_gallery(tmp_path / "people", lfw, {"Ana Paz": "Colin_Powell"})
    settings = dict(setting.split("=") for setting in DLIB[1::2])
    settings["caption.pretrained"] = "HuggingFaceTB/SmolVLM-256M-Instruct"
    notice, _ = sign({"Harbour closed": (60, 90)})
    results = Captioner(gallery=gallery, settings=settings).caption(known, famous, notice)
    named, stranger, read = (result.caption for result in results)
    assert "Ana Paz" in named and named.replace("Ana Paz", "")[1:].islower()
    assert "man" in stranger and stranger[1:].islower()
    assert re.findall('"(.*?)"', read) == ["Harbour closed"]
