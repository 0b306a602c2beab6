import csv
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from standfirst.data.delimited import write_csv

ROOT = Path(__file__).parents[2]


def make(*arguments):
    done = subprocess.run(["make", "-s", "-C", ROOT, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("run ingest --corpus no/such.jsonl", "no/such.jsonl"),
        ("run graph --kg no/such.tsv", "no/such.tsv"),
        ("run ingest --corpus . --set train.epoch=1", "train.epoch"),
        ("run ingest --corpus . --recipe papr", "papr"),
        ("run vison --corpus .", "vison"),
        ("train", "--corpus"),
        ("summarize nothing.txt", "nothing.txt"),
        ("eval --checkpoint nowhere", "nowhere"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it_and_is_not_remembered(cli, arguments, named):
    outcome = cli(*arguments.split())
    assert named in outcome.error and len(outcome.err.splitlines()) == 1
    assert not outcome.out and not Path("work").exists()


@pytest.mark.parametrize("command", ["status", "run entities features"])
def test_looking_at_finished_work_loads_no_model_library(cli, spawn, msmo, tiny, command):
    assert cli("run", "entities", "features", "--corpus", msmo, "--recipe", tiny).status == 0
    script = "import sys; from standfirst.cli.main import main; assert not main(sys.argv[1:]); assert 'torch' not in sys.modules"
    assert spawn(*command.split(), before=["-c", script]).wait() == 0


def test_make_passes_awkward_paths_on_as_text(tmp_path):
    corpus = tmp_path / "it's $(a) `b` c.txt"
    corpus.write_text("Hello.")
    counts = make(
        "ingest",
        f"CORPUS={corpus}",
        f"WORK={tmp_path / 'w x'}",
        "SET=train.epochs=1 decode.beams=2",
        "ARGS=--json",
    )
    assert json.loads(counts)["ingest"]["computed"] == 1


def test_the_demo_ends_with_summaries_and_their_images(cli, tiny):
    outcome = cli("demo", "--recipe", tiny)
    assert outcome.status == 0 and outcome.out.count("  image: ") == 4
    assert Path("work/demo/report.html").read_text().count("<article>") == 4
    read = [
        token["text"]
        for row in cli("export", "ocr", "--work", "work/demo/captions").lines[14::15]
        for token in row["tokens"]
    ]
    assert len(read) == 4 and all(f"a sign that says {word}." in outcome.out for word in read)


def test_make_reproduce_runs_the_paper_recipe_and_its_ratings(cli, msmo, models, tmp_path):
    settings = f"SET=vision.model={models}/blip2 teacher.model={models}/clip model.text={models}/bart decode.min_length=4 decode.max_length=9"
    tables = make(
        "reproduce",
        f"CORPUS={msmo}",
        f"WORK={tmp_path}/work",
        "RECIPE=paper",
        settings,
        "ARGS=--alphas 0.5 1 2",
    )
    assert all(
        text in tables
        for text in ("w/o IS", "w/o EI", "w/o TI", "alpha 0.5", "44.47", "first image")
    )
    assert Path("work/reproduction/figure4.png").read_bytes().startswith(b"\x89PNG")
    written = {
        path: path.stat().st_mtime_ns
        for path in Path("work").rglob("*")
        if path.suffix in (".arrow", ".safetensors")
    }
    results = cli("reproduce", "--alphas", "0.5", "2", "--json").json
    assert {path: path.stat().st_mtime_ns for path in written} == written
    assert len(list(Path("work/runs").glob("*-*"))) == len(results) - 1 == 7
    assert results["untrained"]["checkpoints"] == [] and "untrained" in tables
    assert len(list(Path("work/stages/vision").iterdir())) == 1
    assert (
        len(results["EGMS"]["checkpoints"]) == 3
        and results["EGMS"]["ip"] == results["EGMS"]["ip_scorer"]
    )
    assert results["BART"]["ip_scorer"] is None and results["w/o IS"]["ip_scorer"] is None
    paired = cli(
        "compare", results["EGMS"]["predictions"], results["BART"]["predictions"], "--json"
    ).json
    assert paired["rouge1"]["difference"] == pytest.approx(
        paired["rouge1"]["first"] - paired["rouge1"]["second"], abs=0.02
    )
    gap = results["BART"]["rouge1"] - results["EGMS"]["rouge1"]
    assert results["BART"]["against_egms"]["rouge1"]["difference"] == pytest.approx(gap, abs=0.02)

    Path("work").rename("moved")
    sheet = Path(cli("sheet", "--articles", "2", "--work", "moved", "--json").json["sheet"])
    sheet = Path("moved").rename("work") / "ratings" / sheet.name
    assert "w/o" not in sheet.read_text() and "BART" not in sheet.read_text()
    key = json.loads(Path("work/reproduction/sheet-key.json").read_text())
    header, *rows = csv.reader(sheet.read_text("utf-8-sig").splitlines())
    assert len(rows) == 10 and all((sheet.parent / row[4]).exists() for row in rows)
    with open("filled.csv", "w", newline="") as file:
        filled = [[*row[:5], "4,5" if key[row[0]] == "EGMS" else "2", "3", ""] for row in rows]
        csv.writer(file, delimiter=";").writerows([["My ratings"], [], header, *filled])
    tally = cli("tally", "filled.csv", "--json").json
    assert (
        tally["EGMS"]["coherence"],
        tally["BART"]["coherence"],
        tally["EGMS"]["image_relevance"],
    ) == (4.5, 2, None)
    Path("filled.csv").write_text(Path("filled.csv").read_text().replace("4,5", "7"))
    assert "not a number from 1 to 5" in cli("tally", "filled.csv").error


def test_a_formula_stays_text_in_a_csv(tmp_path):
    write_csv(tmp_path / "a.csv", [["=1+1", " @x", "a-b"]])
    assert (tmp_path / "a.csv").read_text("utf-8-sig") == '"\'=1+1","\' @x","a-b"\n'


def test_the_wheel_holds_every_source_file_under_one_name(tmp_path):
    folders = {
        "app": "",
        "data": "data/",
        "model": "model/",
        "pipeline": "pipeline/",
        "runtime": "runtime/",
    }
    source = shutil.copytree(
        ROOT,
        tmp_path / "source",
        ignore=shutil.ignore_patterns(".*", "work", "__pycache__", "*.egg-info"),
    )
    build = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--outdir",
        tmp_path,
        source,
    ]
    subprocess.run(build, check=True, capture_output=True, cwd=tmp_path)
    names = {
        n for n in zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist() if ".dist-info" not in n
    }
    assert names == {
        f"standfirst/{prefix}{path.relative_to(source / folder)}"
        for folder, prefix in folders.items()
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
