"""`score` and `compare`, on our own predictions and on other systems'."""

import json
from pathlib import Path

import pytest
from builders import photo, write_jsonl


@pytest.fixture
def corpus(cli):
    for seed in range(2):
        Path(f"{seed}.jpg").write_bytes(photo(seed))
    rows = [
        {
            "id": n,
            "text": f"Story {n}.",
            "summary": "Cats run far.",
            "split": "test" if n < 4 else "train",
        }
        | {"images": ["0.jpg", "1.jpg"], "gold_images": ["1.jpg"]}
        for n in range(9)
    ]
    return write_jsonl("c.jsonl", rows)


def test_score_gives_the_figures_of_eval_for_its_predictions(cli, msmo, tiny):
    ours = cli("eval", "--corpus", msmo, "--recipe", tiny, "--json").json
    again = cli("score", ours["predictions"], "--corpus", msmo, "--json").json
    ours["baselines"].pop("teacher_title")
    assert again.keys() >= ours.keys() and ours["ip"] is not None
    for name in ours.keys() - {"picker", "report"}:
        assert again[name] == ours[name], name


def test_the_published_bart_outputs_get_their_known_score(cli, test_data):
    path = test_data / "news/cnndm_test_100.jsonl"
    rows = map(json.loads, path.read_text().splitlines())
    results = write_jsonl(
        "r.jsonl", ({"id": r["id"], "summary": r["published_bart_output"]} for r in rows)
    )
    report = cli("score", results, "--corpus", path, "--json").json
    assert (report["articles"], report["ip"]) == (100, None)
    # The known scores are of tokenised text, in which "can not" is two words.
    assert [report["rouge1"], report["rouge2"]] == pytest.approx([45.95, 21.90], abs=0.021)


def test_missing_rows_count_as_wrong_and_strays_are_named(cli, corpus):
    Path("r.csv").write_text(
        "ID;Summary;Image\n" + "".join(f"{n};cats run far;./1.jpg\n" for n in (0, 1, 2, 8, "x"))
    )
    outcome = cli("score", "r.csv", "--corpus", corpus, "--json")
    report = outcome.json
    assert (report["rouge1"], report["ip"], report["baselines"]["first_image"]["ip"]) == (75, 75, 0)
    assert (report["missing"], report["unknown"]) == (["3"], ["8", "x"]) and "8, x" in outcome.err


def test_compare_scores_afresh_and_takes_any_systems_file(cli, corpus, tiny):
    saved = cli("eval", "--corpus", corpus, "--recipe", tiny, "--json").json
    rows = list(map(json.loads, Path(saved["predictions"]).read_text().splitlines()))
    pasted = write_jsonl("pasted.jsonl", (row | {"summary": row["reference"]} for row in rows))
    bare = write_jsonl("bare.jsonl", ({"id": n, "summary": "Cats run far."} for n in range(4)))
    for perfect in pasted, bare:
        test = cli("compare", perfect, saved["predictions"], "--json").json["rouge1"]
        assert (test["first"], test["second"]) == (100, saved["rouge1"])
    assert "--corpus" in cli("compare", bare, bare).error
    assert (
        cli("compare", bare, pasted, "--corpus", corpus, "--json").json["rouge1"]["difference"] == 0
    )


def test_captions_are_scored_by_image(cli):
    captions = ["A red dog runs on the grass.", "Two men sit in a boat.", "The sign says stop now."]
    for seed in range(3):
        Path(f"{seed}.jpg").write_bytes(photo(seed))
    rows = [{"image": f"{n}.jpg", "caption": text} for n, text in enumerate(captions)]
    corpus = write_jsonl("c.jsonl", (row | {"split": "test"} for row in rows))
    report = cli("score", write_jsonl("r.jsonl", rows[:2]), "--corpus", corpus, "--json").json
    assert report["missing"] == ["2.jpg"] and report["cider"] == pytest.approx(2000 / 3, abs=0.01)
