"""What released versions stored still opens whole.

fixtures/format-1.tar.xz is a project as commit 5ba3553 wrote it, at /project: a corpus, tiny seeded
models, and a work folder with a summarizer, its fitted picker and a captioner. The captioner's
weights were rounded as they were saved, to compress. expected.json has that commit's results.
"""

import json
import tarfile
from pathlib import Path

import pytest

from standfirst import Captioner, Summarizer


@pytest.fixture
def expected(cli, tmp_path):
    with tarfile.open(Path(__file__).with_name("fixtures") / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return json.loads((tmp_path / "expected.json").read_text())


def test_a_work_folder_keeps_its_features_and_its_runs(cli, expected):
    as_before = "--set", "ocr.enlarge=1.15"  # the changelog's step
    counts = cli("run", "entities", "features", "regions", *as_before, "--json").json
    assert counts["ingest"]["computed"] + counts["ingest"]["reused"] == 14
    for stage in "graph", "vision", "teacher", "ocr", "regions":
        assert counts[stage]["computed"] == 0 < counts[stage]["reused"], stage
    assert counts["link"]["computed"] == 14  # by today's linker
    trained = cli("train", "--task", "caption", "--json").json["checkpoint"]
    assert trained == str(Path(expected["captioner"]).absolute())
    report = cli("eval", "--json").json
    assert report["checkpoints"][0] == str(Path(expected["summarizer"]).absolute())
    assert report["picker"]["fitted_to"] == 12
    assert [run["in_use"] for run in cli("status", "--runs", "--json").json] == [True, True]
    unused = cli("clean", "--json").json["paths"]
    assert all("ingest" in path or "link" in Path(path).parent.name for path in unused)


def test_a_summarizer_links_scores_and_writes_as_it_did(expected):
    settings = {"vision.model": "clip", "decode.edit": False}
    summarizer = Summarizer(expected["summarizer"], settings=settings, captioner="none")
    for ours, theirs in zip(
        summarizer.summarize("corpus.jsonl"), expected["articles"], strict=True
    ):
        assert (ours.id, ours.summary, ours.image) == (
            theirs["id"],
            theirs["summary"],
            theirs["image"],
        )
        assert [entity["id"] for entity in ours.entities] == theirs["entities"]
        assert [image.score for image in ours.images] == pytest.approx(theirs["scores"], abs=0.05)


def test_a_captioner_writes_as_it_did(expected):
    captioner = Captioner(expected["captioner"], settings={"vision.model": "clip"})
    assert {c.image: c.caption for c in captioner.caption("images")} == expected["captions"]


def test_a_work_folder_lends_its_summarizer(cli, expected):
    rows = cli("summarize", "--work", "work", "--set", "decode.edit=false", "--json").lines
    assert [row["summary"] for row in rows] == [row["summary"] for row in expected["articles"]]
