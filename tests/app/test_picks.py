"""Fitting the picker, and the join, through the commands."""

import json
from pathlib import Path

import pytest
from builders import photo, write_jsonl
from detectors import sign

from standfirst import Summarizer
from standfirst.cli.demo import SAMPLE
from standfirst.model.picker.weights import SHIPPED, LinearPicker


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


def test_training_learns_gold_images_but_never_those_of_the_test_split(cli, tiny):
    def trained(posts, work):
        given = "--corpus", write_jsonl("c.jsonl", posts), "--recipe", tiny, "--cache", "cache"
        given += "--set", "train.epochs=1", "--set", "train.start_competes=false"
        folder = Path(cli("train", *given, "--work", work, "--json").json["checkpoint"])
        return folder.parent.name, (folder / "guidance.safetensors").read_bytes()

    run, weights = trained(rows(), "a")
    assert trained(rows(test_gold=0), "b") == (run, weights)
    relabelled = [row | {"gold_images": row["images"][:1]} for row in rows()]
    other_run, other_weights = trained(relabelled, "a")
    assert other_run != run and other_weights != weights

    fitted = cli("picker", "--work", "a", "--json").json
    assert fitted["weights"]["scorer"] == LinearPicker.load(SHIPPED).weights["scorer"]
    results = Summarizer(work="a", captioner="none").summarize("c.jsonl")
    scored = ["scorer" in result.images[0].signals for result in results]
    assert scored[20:] == [True] * 4 and sum(scored[:20]) == 2  # A tenth only validated.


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
        "--set",
        "pick.signs=true",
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


def test_summarize_fits_to_an_archives_lead_images_and_runs_no_ocr(cli, tiny):
    posts = [row | {"gold_images": row["images"][2:] if row["id"] < 20 else []} for row in rows()]
    given = "--recipe", tiny, "--captioner", "none", "--work", "work", "--json"
    outcome = cli("summarize", write_jsonl("c.jsonl", posts), *given)
    assert "lead images of 20 articles" in outcome.err and "the editor's for 0%" in outcome.err
    assert (
        sum(
            row["image"] == post["images"][2]
            for row, post in zip(outcome.lines, posts, strict=True)
        )
        > 18
    )
    assert not Path("work/stages/ocr").exists()


@pytest.mark.parametrize("stored", [False, True])
def test_a_posts_own_label_does_not_move_its_scores(cli, tiny, stored):
    def scores(gold, work):
        posts = list(rows())
        posts[0]["gold_images"] = [posts[0]["images"][gold]]
        corpus = write_jsonl(f"{work}.jsonl", posts)
        if stored:
            assert cli("picker", "--corpus", corpus, "--recipe", tiny, "--work", work).status == 0
        results = Summarizer(recipe=str(tiny), work=work, captioner="none").summarize(corpus)
        return [[image.score for image in result.images] for result in results]

    first, second = scores(0, "a"), scores(2, "b")
    assert first[0] == pytest.approx(second[0]) and first[-1] != pytest.approx(second[-1])


def test_lead_images_that_apply_wrote_are_not_fitted_to(cli, tiny, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    Path("site").mkdir()
    for number in range(13):
        for name, seed in (f"{number}a.jpg", 2 * number), (f"{number}b.jpg", 2 * number + 1):
            Path("site", name).write_bytes(photo(seed))
        lead = f"image: {number}b.jpg\n" if number < 10 else ""
        body = f"Berth {number} opened on Monday.\n\n![]({number}a.jpg)\n\n![]({number}b.jpg)\n"
        Path(f"site/{number}.md").write_text(f"---\ntitle: Port news\n{lead}---\n{body}")
    command = "summarize", "site", "--recipe", tiny, "--captioner", "none", "--work", "work"
    assert "lead images of 10 articles" in cli(*command, "--output", "posts.csv").err
    assert cli("apply", "posts.csv", "--corpus", "site", "--yes").status == 0
    assert "image: " in Path("site/12.md").read_text()
    assert "lead images of 10 articles" in cli(*command).err
    Path("site/12.md").write_text(Path("site/12.md").read_text() + "\nAn editor was here.\n")
    assert "lead images of 11 articles" in cli(*command).err


def test_the_fifteenth_image_can_be_picked(cli, tiny):
    images = [photo(seed) for seed in range(15)]
    summarizer = Summarizer(recipe=str(tiny), captioner="none", settings={"pick.position": -9999})
    (result,) = summarizer.summarize({"text": "A story.", "images": images})
    assert len(result.images) == 15 and result.images[0].source.content == images[14]
