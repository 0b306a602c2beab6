"""What a work folder remembers, and that no command loses or leaks what a user has."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from builders import photo, write_jsonl
from detectors import DLIB, make_gallery
from torch.utils.data import DataLoader

import standfirst
from standfirst.data.store import cache
from standfirst.data.store.shards import read_shard
from standfirst.data.store.work_folder import WorkFolder
from standfirst.workspace import Workspace

ROOT = Path(__file__).parents[2]


def computed(outcome):
    return {stage: count["computed"] for stage, count in outcome.json.items() if count["computed"]}


@pytest.fixture
def project(cli, tiny):
    """A folder with a corpus and its work folder, in which `vision` has run."""
    Path("project").mkdir()
    for seed in range(2):
        Path(f"project/{seed}.jpg").write_bytes(photo(seed))
    rows = [{"id": "a", "text": "Cats sleep.", "images": ["0.jpg", "1.jpg"]}, {"text": "Dogs run."}]
    corpus = write_jsonl("project/c.jsonl", rows)
    given = "--work", "project/work", "--corpus", corpus, "--recipe", tiny
    assert cli("run", "vision", *given).status == 0
    return Path("project")


@pytest.mark.parametrize(
    "refused",
    [
        "run ingest --corpus bad.csv",
        "run ingest --corpus empty.jsonl",
        "run ingest --corpus project/0.jpg.xyz",
        "run vision --set vision.model=project",
        "run ingest --set columns.text=nothing --corpus good.csv",
        "run graph --kg bad.csv",
    ],
)
def test_what_is_refused_is_not_remembered(project, cli, refused):
    Path("bad.csv").write_text("one,two\n1,2\n")
    Path("good.csv").write_text("text\nHello.\n")
    for name in "empty.jsonl", "project/0.jpg.xyz":
        Path(name).touch()
    before = cli("status", "--work", "project/work", "--json").json["vision"]
    assert cli(*refused.split(), "--work", "project/work").error
    assert cli("status", "--work", "project/work", "--json").json["vision"] == before


def test_a_corpus_that_was_read_outlives_a_refused_model(cli, msmo):
    assert cli("run", "vision", "--corpus", msmo, "--set", "vision.model=.").error
    outcome = cli("status", "--json")
    assert outcome.json["ingest"]["done"] == 18 and "remembered" not in outcome.err


def test_a_copied_project_reads_its_own_corpus_and_a_moved_work_folder_the_same(project, cli):
    shutil.copytree(project, "copy")
    write_jsonl("copy/c.jsonl", [{"id": "copied", "text": "Hello."}])
    assert cli("export", "ingest", "--work", "copy/work").json["id"] == "copied"
    Path("elsewhere").mkdir()
    (project / "work").rename("elsewhere/work")
    assert computed(cli("run", "vision", "--work", "elsewhere/work", "--json")) == {}
    assert cli("clean", "--work", "elsewhere/work", "--json").json["paths"] == []


@pytest.mark.parametrize(
    "change", ["--set vision.grid=1", "--corpus other.jsonl", "--recipe paper"]
)
def test_clean_keeps_what_the_folder_uses_whatever_it_is_given(project, cli, change):
    write_jsonl("other.jsonl", [{"text": "Hello."}])
    assert cli("clean", "--yes", "--work", "project/work", *change.split()).status == 0
    assert computed(cli("run", "vision", "--work", "project/work", "--json")) == {}


def test_clean_keeps_the_shards_of_a_renamed_folder_until_it_is_forgotten(project, cli, tiny):
    given = "--corpus", "project/c.jsonl", "--recipe", tiny, "--cache", "project/work/stages"
    assert cli("run", "vision", "--work", "other", *given, "--set", "vision.grid=1").status == 0
    clean = "clean", "--yes", "--json", "--work", "project/work"
    Path("other").rename("renamed")
    assert "--forget" in cli(*clean).error
    assert computed(cli("run", "vision", "--work", "renamed", "--json")) == {}
    assert cli(*clean).json["paths"] == []
    shutil.rmtree("renamed")
    assert len(cli(*clean, "--forget", "renamed").json["paths"]) == 1


def test_clean_erases_the_face_of_a_person_who_was_removed(cli, test_data):
    people = {"Colin Powell": "Colin_Powell", "Ariel Sharon": "Ariel_Sharon"}
    gallery = make_gallery(Path("people"), test_data / "faces/lfw", people, photos=1)
    assert cli("run", "faces", "--corpus", gallery, "--gallery", gallery, *DLIB).status == 0
    shutil.rmtree(gallery / "Ariel Sharon")
    assert cli("clean", "--yes").status == 0
    for stage in "gallery", "faces":
        assert sum(len(read_shard(p)) for p in Path("work").glob(f"stages/{stage}/*/*.arrow")) == 1
    assert computed(cli("run", "faces", "--json")) == {}


@pytest.mark.parametrize("stop", [signal.SIGHUP, signal.SIGKILL])
def test_a_run_without_a_work_folder_leaves_no_rows_behind(spawn, tiny, tmp_path, stop):
    write_jsonl(tmp_path / "c.jsonl", [{"text": f"Secret number {n}."} for n in range(3000)])
    (scratch := tmp_path / "scratch").mkdir()
    environment = os.environ | {"TMPDIR": str(scratch)}
    script = (
        "import sys, time; from standfirst.cli.main import main; from standfirst import request\n"
        "from standfirst.data.store import cache; cache._MOST_IN_MEMORY = 0\n"
        "request.Request.summaries = lambda *_: (print(flush=True), time.sleep(60))\n"
        "sys.exit(main(sys.argv[1:]))"
    )
    process = spawn("summarize", "c.jsonl", "--workers=1", before=["-c", script], env=environment)
    process.stdout.readline()
    process.send_signal(stop)
    assert process.wait() != 0 and not list(scratch.rglob("*"))


def test_a_read_only_work_folder_is_exported_and_left_alone(project, cli, monkeypatch):
    def files():
        return {path: path.stat().st_mtime_ns for path in (project / "work").rglob("*")}

    monkeypatch.setattr(cache.os, "access", lambda *_: False)  # Root can write to any folder.
    (project / "1.jpg").write_bytes(photo(5))
    before = files()
    assert len(cli("export", "vision", "--work", "project/work").lines) == 2
    assert len(standfirst.open_dataset("project/work")) == 2 and files() == before


def test_failed_names_the_line_where_a_row_is_now(cli):
    rows = [{"text": "Good."}, {"id": "bad", "text": ""}]
    assert cli("run", "ingest", "--corpus", write_jsonl("c.jsonl", rows)).status == 0
    write_jsonl("c.jsonl", [{"text": "New."}, *rows])
    assert cli("failed", "--json").json["name"].endswith("line 3")


def test_an_id_cannot_command_the_terminal(cli):
    row = {"id": "\x1b]0;title\x07", "text": "Hello.", "images": ["\x1b[2J.jpg"]}
    outcome = cli("run", "ingest", "--corpus", write_jsonl("c.jsonl", [row, row]))
    assert "title" in outcome.err and not {"\x1b", "\x07"} & set(outcome.err + cli("failed").out)
    assert "\x1b" not in cli("run", "ingest", "--corpus", "\x1b[2J").error


@pytest.mark.parametrize("variable", "TASK CHECKPOINT GPUS OUTPUT WORDS SET CORPUS WORK".split())
def test_make_runs_nothing_in_a_value(tmp_path, variable):
    value = f"{variable}=$(shell touch {tmp_path}/ran)`touch {tmp_path}/ran`"
    command = ["make", "-s", "-k", "-C", ROOT, "eval", "train", "summaries", "BIN=true ", value]
    assert subprocess.run(command, capture_output=True).returncode == 0
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "settings",
    [
        "columns.text=Editor's Text columns.title=Big Head",
        "columns.text=\"Editor's Text\" 'columns.title=Big Head'",
    ],
)
def test_makes_settings_may_hold_spaces(cli, tmp_path, settings):
    Path("c.csv").write_text("Big Head,Editor's Text\nHi,Hello.\n")
    given = f"CORPUS={tmp_path}/c.csv", f"WORK={tmp_path}/work", f"SET={settings}"
    subprocess.run(["make", "-s", "-C", ROOT, "ingest", *given], check=True)
    row = cli("export", "ingest").json
    assert (row["title"], row["text"]) == ("Hi", "Hello.")


def test_a_text_is_in_one_split_and_the_test_split_keeps_its_size(cli, ingest):
    texts = {"A.": ["train", "test"], "B.": ["train", "validation"], "C.": ["train"]}
    rows = [{"id": t + s, "text": t, "split": s} for t, splits in texts.items() for s in splits]
    splits = [row["split"] for row in ingest(write_jsonl("c.jsonl", rows))]
    assert splits == ["test", "test", "validation", "validation", "train"]
    pipeline = Workspace(WorkFolder.open(Path("work"))).pipeline()
    pipeline.run("ingest")
    corpus = pipeline.upstream.corpus
    ids = [[a.id for a in corpus.split(name).articles()] for name in ("train", "test")]
    assert ids == [["C.train"], ["A.test"]]


def test_the_data_set_has_each_articles_features_and_a_data_loader_reads_it(cli, msmo, tiny):
    assert cli("run", "entities", "features", "--corpus", msmo, "--recipe", tiny).status == 0
    dataset = standfirst.open_dataset("work")
    embeddings = {row["image"]: row["embedding"] for row in cli("export", "vision").lines}
    for row, teacher in zip(dataset, cli("export", "teacher").lines, strict=True):
        assert (row["id"], row["images"]) == (teacher["id"], teacher["images"])
        assert row["teacher_title"] == teacher.get("title", [])
        assert row["vision_embedding"] == [embeddings[name] for name in row["images"]]
    assert dataset[0]["link_entities"] and "ocr_texts" in dataset.column_names
    (first, *_), *_ = DataLoader(dataset.with_format("torch"), batch_size=4, collate_fn=list)
    assert first["vision_tokens"].shape == (3, 5, 32)
    assert len(list(DataLoader(dataset.with_format("torch")))) == 18


def test_a_work_folder_is_not_made_over_a_users_files(cli):
    Path("picker.json").write_text("mine")
    corpus = write_jsonl("c.jsonl", [{"text": "Hello."}])
    assert "picker.json" in cli("run", "ingest", "--corpus", corpus, "--work", ".").error


def test_the_version_is_printed(spawn):
    assert spawn("--version").communicate()[0].startswith("standfirst 0.")
