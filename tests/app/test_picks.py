"""Fitting the picker, and the join, through the commands."""

import json
from pathlib import Path

import pytest
from builders import photo, write_jsonl
from detectors import sign

from standfirst.cli.demo import SAMPLE


def rows(test_gold=2, test_summary="A summary."):
    """This editor always takes the last of three images."""
    for number in range(24):
        images = [f"{3 * number + at}.jpg" for at in range(3)]
        for at, name in enumerate(images):
            Path(name).write_bytes(photo(3 * number + at))
        row = {"id": number, "text": f"Story {number}.", "images": images}
        if number < 20:
            yield row | {"gold_images": images[2:], "summary": "A story.", "split": "train"}
        else:
            yield row | {
                "gold_images": [images[test_gold]],
                "summary": test_summary,
                "split": "test",
            }


def picks(report):
    lines = Path(report["predictions"]).read_text().splitlines()
    return [(row["summary"], row["image"]) for row in map(json.loads, lines)]


@pytest.mark.parametrize("trained", [False, True])
def test_the_picker_is_fitted_and_no_test_label_reaches_it(cli, tiny, trained):
    reports = []
    for work, corpus in ("a", rows()), ("b", rows(0, "Quite another thing.")):
        given = "--corpus", write_jsonl(f"{work}.jsonl", corpus), "--work", work, "--recipe", tiny
        model = cli("train", *given, "--json").json["checkpoint"] if trained else None
        reports.append(cli("eval", *given, "--json").json)
    assert reports[0]["picker"]["weights"] == pytest.approx(
        reports[1]["picker"]["weights"], abs=1e-4
    )
    assert picks(reports[0]) == picks(reports[1])
    assert reports[0]["picker"]["weights"]["position"] < 0 < reports[0]["ip"] - 50
    source = ("--checkpoint", model) if trained else ("--work", "b")
    summaries = cli("summarize", "b.jsonl", *source, "--json").lines[20:]
    assert [(row["summary"], row["image"]) for row in summaries] == picks(reports[1])


def test_weights_that_are_set_are_kept(cli, tiny):
    given = "--corpus", write_jsonl("c.jsonl", rows()), "--recipe", tiny, "--json"
    fitted = cli("picker", *given).json
    assert fitted["articles"] == 20 and fitted["scores"]["position"]["ip"] == 0
    assert cli("eval", *given, "--set", "pick.position=1000").json["ip"] == 0


def test_a_sign_wins_the_pick_and_is_linked_to_the_graph(cli, tiny):
    for word in "Lunch", "NASA":
        sign({word: (40, 40)})[0].save(f"{word}.png")
    Path("copy.png").write_bytes(Path("NASA.png").read_bytes() + b" ")
    story = {
        "title": "NASA has news",
        "text": "It is big.",
        "images": ["Lunch.png", "NASA.png", "copy.png"],
    }
    given = (
        write_jsonl("c.jsonl", [story]),
        "--recipe",
        tiny,
        "--set",
        "pick.title=0",
        "--set",
        "pick.lead=0",
        "--json",
    )
    joined = cli("summarize", *given, "--top", "3", "--set", "pick.duplicate=0.998").json
    assert (joined["image"], joined["decided_by"]) == ("NASA.png", "position")  # against its copy
    assert "copy.png" not in joined["top_images"]
    assert cli("summarize", *given, "--set", "model.join=false").json["image"] == "Lunch.png"
    linked = cli("export", "image_link", "--corpus", "c.jsonl", "--kg", SAMPLE / "graph").lines
    assert [[entity["label"] for entity in row["entities"]] for row in linked] == [
        [],
        ["NASA"],
        ["NASA"],
    ]
