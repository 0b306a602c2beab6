import io
import json
import shutil
from pathlib import Path

import pytest
from builders import ARTICLES, photo, write_jsonl
from PIL import Image

import standfirst
from standfirst.cli.demo import SAMPLE
from standfirst.cli.main import main


@pytest.fixture(scope="module")
def trained(tmp_path_factory, msmo, tiny):
    work = tmp_path_factory.mktemp("trained")
    assert main(["train", "--work", str(work), "--corpus", str(msmo), "--recipe", str(tiny)]) == 0
    return work


@pytest.fixture
def checkpoint(trained, tmp_path):
    """A copy, far from its work folder."""
    return shutil.copytree(max(trained.glob("runs/*/step-*")), tmp_path / "checkpoint")


def predictions(report):
    return [json.loads(line) for line in Path(report["predictions"]).read_text().splitlines()]


def essentials(rows):
    return [(row["id"], row["summary"], row["image"]) for row in rows]


def test_summarize_gives_the_predictions_of_eval(cli, trained, checkpoint, msmo):
    report = cli("eval", "--work", trained, "--checkpoint", checkpoint, "--json").json
    summaries = cli("summarize", msmo / "test_data", "--checkpoint", checkpoint, "--json").lines
    assert essentials(summaries) == essentials(predictions(report))
    assert any(row["entities"] and row["image"] and row["caption"] for row in summaries)
    assert report["baselines"]["first_image"]["ip"] == 0  # The gold image is always the second.
    assert report["baselines"]["random_image"]["ip"] == pytest.approx(
        100 * (1 / 3 + 1 / 2 + 1 / 10) / 3, abs=0.01
    )
    assert report["intervals"]["rouge1"][0] <= report["rouge1"] <= report["intervals"]["rouge1"][1]


def test_no_reference_and_no_gold_label_reaches_a_prediction(cli, checkpoint):
    rows = [
        a | {"images": [str(SAMPLE / name) for name in a["images"]], "split": "test"}
        for a in ARTICLES[:4]
    ]
    other = [row | {"summary": "Something else.", "gold_images": row["images"][:1]} for row in rows]
    reports = [
        cli(
            "eval",
            "--corpus",
            write_jsonl(f"{n}.jsonl", corpus),
            "--work",
            n,
            "--checkpoint",
            checkpoint,
            "--json",
        ).json
        for n, corpus in enumerate([rows, other])
    ]
    assert essentials(predictions(reports[0])) == essentials(predictions(reports[1]))


def test_a_second_eval_generates_nothing(cli, trained):
    first = cli("eval", "--work", trained, "--json").json
    shards = sorted(trained.glob("predictions/*/*.arrow"))
    assert cli("eval", "--work", trained, "--json").json == first
    assert sorted(trained.glob("predictions/*/*.arrow")) == shards


def test_a_checkpoint_refuses_another_encoder_or_graph(cli, checkpoint, msmo, models):
    options = "--corpus", msmo, "--checkpoint", checkpoint
    encoder = cli("eval", *options, "--work", "a", "--set", f"vision.model={models / 'other-clip'}")
    assert "visual tokens from another vision.model" in encoder.error
    assert "another graph" in cli("eval", *options, "--work", "b", "--kg", SAMPLE / "graph").error


def test_a_checkpoint_of_a_later_format_is_refused(cli, checkpoint):
    (checkpoint / "checkpoint.json").write_text('{"format": 99}')
    assert "later standfirst" in cli("summarize", "x.txt", "--checkpoint", checkpoint).error


def test_python_takes_text_paths_and_pil_images(checkpoint, tmp_path):
    (tmp_path / "a.txt").write_text("Mars is red.")
    (tmp_path / "b.png").write_bytes(photo(1, format="PNG"))
    summarizer = standfirst.Summarizer(checkpoint, settings={"decode.beams": 1})
    text, file, in_memory, on_disk, bare = summarizer.summarize(
        "Mars is red.",
        tmp_path / "a.txt",
        {
            "text": "Mars is red.",
            "images": [b"junk", Image.open(io.BytesIO(photo(1, format="PNG")))],
        },
        {"text": "Mars is red.", "images": [tmp_path / "b.png"]},
        tmp_path / "b.png",
    )
    assert (text.summary, text.image) == (file.summary, None)
    assert (in_memory.summary, in_memory.image) == (on_disk.summary, "image-1")
    assert (bare.summary, bare.image) == ("", str(tmp_path / "b.png"))
    with pytest.raises(standfirst.StandfirstError, match="does not exist"):
        summarizer.summarize("my missing file.txt")


def test_markup_stays_text_in_the_report_and_control_codes_in_the_terminal(cli, tiny):
    Path("a.jpg").write_bytes(photo(1))
    markup = '"><script>alert(1)</script>\x1b[2J'
    corpus = write_jsonl(
        "c.jsonl", [{"title": markup, "text": markup, "images": ["a.jpg"], "captions": [markup]}]
    )
    outcome = cli("summarize", corpus, "--recipe", tiny, "--report", "r.html")
    page = Path("r.html").read_text()
    assert "<script" not in page and page.count("&lt;script&gt;") >= 4 and "http://" not in page
    assert "a.jpg" in outcome.out and "\x1b" not in outcome.out


@pytest.mark.parametrize("precision", ["auto", "bf16"])
def test_faster_precisions_score_images_as_fp32_does(checkpoint, msmo, precision):
    def scores(precision):
        summarizer = standfirst.Summarizer(
            checkpoint, settings={"decode.precision": precision, "decode.edit": False}
        )
        results = summarizer.summarize(msmo / "test_data")
        assert all(result.summary for result in results)
        return {image.source.name: image.score for result in results for image in result.images}

    assert scores(precision) == pytest.approx(scores("fp32"), abs=0.3)


def test_an_article_is_summarised_alike_alone_and_among_others(checkpoint):
    summarizer, texts = (
        standfirst.Summarizer(checkpoint, settings={"decode.edit": False}),
        [article["text"] for article in ARTICLES[:5]],
    )
    together = [result.summary for result in summarizer.summarize(*texts)]
    assert together == [summarizer.summarize(text)[0].summary for text in texts]


def test_a_checkpoint_that_is_told_to_use_no_images_writes_as_if_there_were_none(checkpoint):
    article = {"text": ARTICLES[0]["text"], "images": [SAMPLE / "images/cat.jpg"]}
    settings = {"decode.edit": False, "decode.precision": "fp32"}
    guided, bare = standfirst.Summarizer(checkpoint, settings=settings).summarize(
        article, article["text"]
    )
    blind = standfirst.Summarizer(checkpoint, settings=settings | {"model.images": "none"})
    (result,) = blind.summarize(article)
    assert result.summary == bare.summary and result.image
    assert "scorer" in guided.images[0].signals and "scorer" not in result.images[0].signals


def test_an_article_that_gets_no_summary_still_gets_its_pick_and_a_note(checkpoint):
    article = {"title": "Harbour photos", "text": "", "images": [SAMPLE / "images/cat.jpg"]}
    (result,) = standfirst.Summarizer(checkpoint).summarize(article)
    assert not result.summary and "no text" in result.notes[0]
    assert result.image and "scorer" in result.images[0].signals


def test_a_tuned_model_writes_no_longer_than_its_references(checkpoint):
    longest = max(len(article["summary"].splitlines()[0].split()) for article in ARTICLES)
    summarizer = standfirst.Summarizer(checkpoint, settings={"decode.max_length": "auto"})
    results = summarizer.summarize(*(article["text"] for article in ARTICLES[:4]))
    assert all(0 < len(result.summary.split()) <= 1.1 * longest for result in results)
