"""The manual's commands, run as they are written, on tiny models and small corpora."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from builders import ARTICLES, photo, write_jsonl
from detectors import DLIB_WEIGHTS, EASYOCR_WEIGHTS, save_faster_rcnn

from standfirst.cli.demo import SAMPLE
from standfirst.cli.main import parse

ROOT = Path(__file__).parents[2]


def blocks(page):
    return re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def follow(tmp_path, models, msmo):
    """Runs a block in a scratch folder, in which the manual's paths lead to small stand-ins."""
    save_faster_rcnn(tmp_path / "rcnn.pth")
    (tmp_path / "paper.toml").write_text(f"""
        base = "paper"
        vision = {{ model = "{models}/blip2", max_images = 2 }}
        teacher.model = "{models}/clip"
        model.text = "{models}/bart"
        ocr.weights = "{EASYOCR_WEIGHTS}"
        faces = {{ engine = "dlib", weights = "{DLIB_WEIGHTS}" }}
        regions = {{ weights = "rcnn.pth", side = 64, objects = 4 }}
        graph = {{ dim = 8, epochs = 1 }}
        train.keep = 1
        decode = {{ min_length = 4, max_length = 9 }}
        caption = {{ layers = 1, width = 64, steps = 4 }}
    """)
    (tmp_path / "people/Eileen Collins").mkdir(parents=True)
    shutil.copy(SAMPLE / "images/astronaut.jpg", tmp_path / "people/Eileen Collins")
    for seed, name in enumerate(["photo.jpg", "other.jpg"]):
        (tmp_path / name).write_bytes(photo(seed))
    rows = [
        {"images": [n], "captions": ["A sign"], "split": "train"}
        for n in ("photo.jpg", "other.jpg")
    ]
    places = {
        "/data/msmo": msmo,
        "/data/people": tmp_path / "people",
        "/data/textcaps": write_jsonl(tmp_path / "more.jsonl", rows),
        "conceptnet-assertions-5.7.0.csv.gz": SAMPLE / "graph",
        "RECIPE=paper": f"RECIPE={tmp_path}/paper.toml",
        "make ": f"make -s -C {ROOT} WORK={tmp_path}/work ",
    }
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def run(script):
        for documented, ours in places.items():
            script = script.replace(documented, str(ours))
        done = subprocess.run(
            ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_the_readmes_walk_through_for_research_runs(follow):
    assert "R-Lsum" in follow(blocks("README.md")[2])


def test_the_readmes_walk_through_for_an_archive_runs(follow, tmp_path, tiny, cli):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/cat.jpg").write_bytes(photo(0))
    post = f"---\ntitle: Cats\n---\n{ARTICLES[3]['text']}\n\n![](cat.jpg)\n"
    (tmp_path / "site/cats.md").write_text(post)
    follow(blocks("README.md")[1].replace("--work work", f"--work work --recipe {tiny}"))
    row = cli("export", "ingest", "--corpus", "site", "--work", "check").json
    assert 0 < len(row["summary"].split()) <= 30 and row["gold_images"] == ["cat.jpg"]
    assert row["alt_texts"][0]


def test_the_posters_commands_run_and_their_captioner_captions(follow, tmp_path):
    assert follow(blocks("docs/reproducing.md")[1]).count("CIDEr") == 2
    one_photo, whole_site = blocks("docs/captions.md")[0].splitlines()
    assert follow(f"{one_photo} --work work --report captions.html").startswith("photo.jpg: ")
    assert "<article>" in (tmp_path / "captions.html").read_text()
    follow(whole_site.replace("posts/", "other.jpg"))
    assert "other.jpg" in (tmp_path / "alt.csv").read_text()


def test_every_documented_command_line_parses():
    pages = ["README.md", *ROOT.glob("docs/*.md")]
    lines = [line for page in pages for block in blocks(page) for line in block.splitlines()]
    commands = [
        shlex.split(line, comments=True) for line in lines if line.startswith("standfirst ")
    ]
    assert [parse(words[1:]).command for words in commands] == [w[1] for w in commands] != []
