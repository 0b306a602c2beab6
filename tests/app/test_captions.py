"""From rendered signs and real faces, through the real OCR and face stages, to captions."""

import json
import random
import re
import shutil
import time

import pytest
from builders import ARTICLES, photo, write_jsonl
from detectors import DLIB, make_gallery, sign
from PIL import Image

from standfirst import Captioner, StandfirstError
from standfirst.cli.main import main

QUICK = [
    "caption.layers=1",
    "caption.width=64",
    "caption.learning_rate=3e-3",
    "caption.batch_size=16",
]
QUICK = [part for setting in QUICK for part in ("--set", setting)]


def draw(path, word, face=None):
    image, _ = sign({word: (random.Random(word).randint(5, 60), 8)}, (224, 224), font_size=26)
    if face:
        image.paste(Image.open(face).resize((170, 170)), (20, 50))
    image.save(path)
    return path.name


@pytest.fixture(scope="module")
def trained(tmp_path_factory, test_data, tiny):
    folder, lfw = tmp_path_factory.mktemp("captions"), test_data / "faces/lfw"
    people = {"Colin Powell": "Colin_Powell", "Ariel Sharon": "Ariel_Sharon"}
    words = sorted(set(re.findall(r" ([a-z]{5,6}) ", " ".join(a["text"] for a in ARTICLES))))
    rows = []
    for number, word in enumerate(word.upper() for word in words[:44]):
        name = [None, *people][number % 3]
        face = name and sorted((lfw / people[name]).iterdir())[number % 4]
        caption = f"{name} stands by {word}." if name else f"A sign says {word}."
        split = "train" if number < 36 else "validation" if number < 40 else "test"
        rows.append(
            {
                "images": [draw(folder / f"{number}.png", word, face)],
                "captions": [caption],
                "split": split,
            }
        )
    rows.append(rows[0] | {"split": "test"})
    given = "--corpus", write_jsonl(folder / "signs.jsonl", rows), "--recipe", tiny, *DLIB, *QUICK
    given += "--gallery", make_gallery(folder / "people", lfw, people), "--work", folder / "work"
    assert main(["train", "--task", "caption", *map(str, given)]) == 0
    return folder


def test_unseen_names_and_words_are_copied_whole(cli, trained, test_data, tmp_path):
    lfw = test_data / "faces/lfw"
    make_gallery(tmp_path / "new", lfw, {"Уго де ла Чавес": "Hugo_Chavez"})
    draw(tmp_path / "known.png", "Zephyr", sorted((lfw / "Hugo_Chavez").iterdir())[5])
    draw(tmp_path / "stranger.png", "Quartz", sorted((lfw / "Colin_Powell").iterdir())[0])
    (tmp_path / "broken.png").write_bytes(b"no image")
    shutil.copytree(next(trained.glob("work/runs/*/step-*")), tmp_path / "moved")
    images = "known.png", "stranger.png", "broken.png"
    rows = cli("caption", *images, "--checkpoint", "moved", "--gallery", "new", "--json").lines
    assert [{name: row[name] for name in ("image", "caption")} for row in rows] == [
        {"image": "known.png", "caption": "Уго де ла Чавес stands by Zephyr."},
        {"image": "stranger.png", "caption": "A sign says Quartz."},
        {"image": "broken.png", "caption": None},
    ]
    assert "no image" in cli("caption", "broken.png", "--checkpoint", "moved").error


def test_eval_gives_the_captions_of_caption_and_leaves_out_trained_photos(cli, trained):
    scores = cli("eval", "--task", "caption", "--work", trained / "work", "--json").json
    assert scores["images"] == 4 and scores["name_precision"] == scores["name_recall"] == 100
    assert scores["cider"] > 900 > scores["baselines"]["nearest_photo"]["cider"]
    with open(scores["predictions"]) as file:
        rows = list(map(json.loads, file))
    paths = [trained / row["image"] for row in rows]
    results = Captioner(work=trained / "work").caption(
        paths[0], paths[1].read_bytes(), *map(Image.open, paths[2:])
    )
    assert [result.caption for result in results] == [row["caption"] for row in rows]


def test_a_checkpoint_holds_no_name_and_no_pickle(trained):
    files = list(next(trained.glob("work/runs/*/step-*")).iterdir())
    assert {path.suffix for path in files} == {".json", ".safetensors"}
    assert not any(name in path.read_bytes() for path in files for name in (b"Powell", b"Sharon"))


def test_a_checkpoint_of_another_task_or_encoder_is_refused(cli, trained, models):
    checkpoint = next(trained.glob("work/runs/*/step-*"))
    assert "--task caption" in cli("summarize", trained / "0.png", "--checkpoint", checkpoint).error
    with pytest.raises(StandfirstError, match=r"another vision\.model"):
        Captioner(checkpoint, settings={"vision.model": models / "other-clip"}).caption(
            trained / "0.png"
        )


def test_an_article_corpus_trains_mixed_with_another_and_clean_keeps_both(
    cli, msmo, tiny, tmp_path
):
    (tmp_path / "a.jpg").write_bytes(photo(1))
    (tmp_path / "b.jpg").write_bytes(photo(2))
    rows = [
        {"images": [name], "captions": ["a zebra"], "split": "train"} for name in ("a.jpg", "b.jpg")
    ]
    given = (
        "--corpus",
        msmo,
        "--mix",
        f"{write_jsonl(tmp_path / 'more.jsonl', rows)}=0.5",
        "--recipe",
        tiny,
    )
    result = cli(
        "train", "--task", "caption", *given, *QUICK, "--set", "train.epochs=1", "--json"
    ).json
    assert result["checkpoint"].endswith("step-0000003")
    with open(f"{result['checkpoint']}/vocabulary.json") as file:
        assert {"photo", "zebra"} <= set(json.load(file)["vocabulary"])
    assert cli("clean", "--json").json["paths"] == []


def test_the_picked_image_has_alt_text_where_a_captioner_is_trained(cli, trained, tiny):
    story = {"text": "Some news.", "images": [str(trained / "42.png")], "captions": ["42.png"]}
    corpus, written = (
        write_jsonl("c.jsonl", [story]),
        Captioner(work=trained / "work").caption(trained / "42.png"),
    )
    assert (
        cli("summarize", corpus, "--work", trained / "work", "--json").json["caption"]
        == written[0].caption
    )
    write_jsonl(corpus, [story | {"captions": ["Its own."]}])
    assert (
        cli("summarize", corpus, "--work", trained / "work", "--json").json["caption"] == "Its own."
    )


def test_an_interrupted_run_ends_where_one_left_alone_does(cli, spawn, trained, tiny, tmp_path):
    given = (
        "train",
        "--task",
        "caption",
        "--corpus",
        trained / "signs.jsonl",
        "--recipe",
        tiny,
        *QUICK,
    )
    given += "--set", "caption.steps=200", "--cache", trained / "work/stages", "--json"
    process = spawn(*given)
    while not any(tmp_path.glob("work/runs/*/step-*")):
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    resumed, alone = cli(*given), cli(*given, "--work", "alone")
    assert "resuming" in resumed.err
    assert resumed.json["validation_loss"] == alone.json["validation_loss"]
