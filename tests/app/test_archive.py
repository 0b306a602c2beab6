"""`summarize` and `caption` as stages of a work folder, and the files that they write."""

import csv
import json
import shutil
from pathlib import Path

import pyarrow.parquet
import pytest
from builders import ARTICLES, photo, write_jsonl

from standfirst import Summarizer
from standfirst.caption import alt_text
from standfirst.data.errors import StandfirstError
from standfirst.data.outputs import OutputFile
from standfirst.model.summarizers import SummarizerSpec
from standfirst.pipeline.executors.ray_cluster import connect


def post(number):
    Path(f"site/{number}.jpg").write_bytes(photo(number))
    article, alt = ARTICLES[number], "The editor's words" if number % 2 else ""
    front = f"---\ntitle: {json.dumps(article['title'])}\n---\n"
    Path(f"site/{number}.md").write_text(f"{front}{article['text']}\n\n![{alt}]({number}.jpg)\n")


@pytest.fixture
def job(cli, tiny):
    """Runs `summarize` on a site of six posts, in fp32."""
    Path("site").mkdir()
    for number in range(6):
        post(number)
    exact = "--set", "decode.precision=fp32", "--set", "vision.precision=fp32"
    return lambda *options: cli("summarize", "site", "--recipe", tiny, *exact, *options)


def done(cli, stage, *options):
    return cli("status", "--json", *options).json[stage]["done"]


def test_a_rerun_loads_no_model_and_a_new_post_costs_one(job, cli, spawn, tiny, monkeypatch):
    first = job("--work", "work", "--json").lines
    assert [row["id"] for row in first] == [f"{number}.md" for number in range(6)]
    assert first == job("--json").lines
    script = "import sys; from standfirst.cli.main import main; assert not main(sys.argv[1:]); assert 'torch' not in sys.modules"
    exact = "--set", "decode.precision=fp32", "--set", "vision.precision=fp32"
    command = "summarize", "site", "--recipe", tiny, *exact, "--work", "work", "--output", "a.csv"
    assert spawn(*command, before=["-c", script]).wait() == 0

    post(6)
    status = cli("status", "--json").json
    assert (status["ingest"]["todo"], status["summaries"]["done"]) == (1, 6)
    load, seen = SummarizerSpec.load, []

    def counting(spec):
        model = load(spec)
        return lambda samples: seen.extend(samples) or model(samples)

    monkeypatch.setattr(SummarizerSpec, "load", counting)
    assert job("--work", "work", "--json").lines[:6] == first and len(seen) == 1


def test_other_inputs_leave_the_corpus_alone_and_clean_spares_their_rows(job, cli, msmo, tiny):
    assert cli("run", "vision", "--corpus", msmo, "--recipe", tiny).status == 0
    assert job("--work", "work").status == 0
    assert len(cli("export", "ingest").lines) == 18
    assert cli("clean", "--yes", "--json").json["paths"] == [] and done(cli, "summaries") == 6
    assert job("--work", "work", "--set", "decode.beams=1").status == 0
    assert [Path(p).parent.name for p in cli("clean", "--json").json["paths"]] == ["summaries"]
    shutil.rmtree("site")
    assert "--forget" in cli("clean", "--yes").error and done(cli, "ingest") == 18
    assert len(cli("clean", "--forget", "site", "--json").json["paths"]) > 2


def test_parts_and_ray_give_the_same_results(job, monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    whole = job("--json").lines
    parts = [job("--work", "parts", "--part", f"{n}/3", "--json").lines for n in range(3)]
    assert sum(map(len, parts)) == 6 and job("--work", "parts", "--json").lines == whole
    ray = connect()
    try:
        assert job("--work", "ray", "--executor", "ray", "--workers", "2", "--json").lines == whole
    finally:
        ray.shutdown()


def test_eval_and_summarize_share_their_rows(cli, msmo, tiny):
    assert cli("eval", "--corpus", msmo, "--recipe", tiny).status == 0
    shards = set(Path("work").glob("stages/summaries/*/*.arrow"))
    assert cli("summarize", msmo / "test_data", "--work", "work", "--captioner", "none").status == 0
    assert set(Path("work").glob("stages/summaries/*/*.arrow")) == shards != set()


def test_failures_are_all_listed_or_else_left_to_failed(cli, tiny):
    rows = [{"text": "Good."}, *({"id": f"bad{number}", "text": ""} for number in range(8))]
    command = "summarize", write_jsonl("c.jsonl", rows), "--recipe", tiny
    alone = cli(*command).err
    assert alone.count("skipped") == 8 and "standfirst failed" not in alone
    assert "standfirst failed" in cli(*command, "--work", "work").err
    assert len(cli("failed", "--json").lines) == 8


def test_every_kind_of_table_holds_the_same_results(job):
    expected = job("--work", "work", "--json").lines
    for name in "a.csv", "a.jsonl", "a.parquet":
        assert job("--work", "work", "--output", name).out == ""
    assert Path("a.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with open("a.csv", encoding="utf-8-sig", newline="") as file:
        from_csv = list(csv.DictReader(file))
    from_json = list(map(json.loads, Path("a.jsonl").read_text().splitlines()))
    for rows in from_csv, from_json, pyarrow.parquet.read_table("a.parquet").to_pylist():
        for column in "id", "title", "source", "image":
            assert [row[column] for row in rows] == [row[column] for row in expected]
    assert Path(expected[0]["source"]).samefile("site/0.md")
    assert ".parquet" in job("--output", "a.xls").error


@pytest.mark.parametrize("option, name", [("--output", "a.csv"), ("--report", "a.html")])
def test_no_output_replaces_a_file_that_we_did_not_write(job, option, name):
    Path(name).write_text("<p>mine")
    assert name in job(option, name).error and Path(name).read_text() == "<p>mine"
    Path(name).unlink()
    assert [job("--work", "work", option, name).status for _ in range(2)] == [0, 0]


def test_a_table_that_an_editor_has_changed_is_kept(job):
    assert job("--work", "work", "--output", "a.csv").status == 0
    output, edited = OutputFile(Path("a.csv"), None), Path("a.csv").read_bytes() + b"mine"
    with pytest.raises(StandfirstError, match=r"a-2\.csv"), output.writing() as temporary:
        temporary.write_text("new")
        Path("a.csv").write_bytes(edited)
    assert "has been changed" in job("--work", "work", "--output", "a.csv").error
    assert (Path("a.csv").read_bytes(), Path("a-2.csv").read_text()) == (edited, "new")


@pytest.mark.parametrize(
    "caption, kept",
    [
        ("The new berth at low tide", True),
        ("Berth", True),
        ("Photo 1.", True),
        (" ", False),
        ("berth", False),
        ("other picture.PNG", False),
        ("IMG_2041", False),
        ("Screen Shot 2020-01-02 at 3.04.05 PM", False),
    ],
)
def test_a_file_name_is_no_alt_text(caption, kept):
    assert alt_text(caption, "img/berth.jpg") == (caption if kept else None)


def test_results_come_a_window_at_a_time_without_a_work_folder(tiny, monkeypatch):
    monkeypatch.setattr("standfirst.request._WINDOW", 2)
    texts = [article["text"] for article in ARTICLES[:5]]
    assert [result.text for result in Summarizer(recipe=str(tiny)).stream(texts)] == texts
