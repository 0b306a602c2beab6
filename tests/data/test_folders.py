"""What counts as part of a corpus folder, and the splits that paths give."""

import json
from pathlib import Path

import pytest
from builders import photo, write_jsonl

from standfirst.data.corpora import scan
from standfirst.data.delimited import write_csv
from standfirst.data.settings.corpus import Columns


def write(root, *names):
    for name in names:
        Path(root, name).parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps({"id": name, "text": "Text."}).encode()
        Path(root, name).write_bytes(photo(1) if name.endswith(".jpg") else content)
    return Path(root)


@pytest.mark.parametrize(
    "splits",
    [
        {"train_test_split/test.jsonl": "test", "train_test_split/all.jsonl": ""},
        {"test/train.jsonl": "train", "test/a.jsonl": "test", "test/2020/a.txt": "test"},
        {"cnn_train_1000.jsonl": "train", "Val2017.jsonl": "validation", "dev.jsonl": "validation"},
        {"dev-blog.jsonl": "", "web-dev.jsonl": "", "test-drive-reviews.jsonl": "", "test.txt": ""},
        {"dev/a.txt": "", "train-travel/a.txt": "", "latest/a.jsonl": ""},
        {"dev/a.txt": "validation", "train/a.txt": "train"},
        {"test_en.jsonl": "test", "train_en.jsonl": "train"},
    ],
)
def test_a_path_gives_a_split_only_where_it_names_one(tmp_path, splits):
    drafts = [entry.read() for entry in scan(str(write(tmp_path, *splits)), Columns())]
    assert {draft.id: draft.split for draft in drafts} == splits


def test_a_file_or_a_folder_that_is_the_corpus_gives_its_split(ingest):
    write(".", "test.jsonl", "data/validation/a.txt")
    assert ingest("test.jsonl")[0]["split"] == "test"
    assert ingest("data/validation")[0]["split"] == "validation"


def test_our_own_files_are_never_articles(cli):
    write(".", "a.txt", "b.txt")
    write_csv(Path("posts.csv"), [["id", "image", "source_hash"], ["a.txt", "a.jpg", "xxh-1"]])
    write_jsonl("images.jsonl", [{"id": "a.txt", "image": "a.jpg", "source_hash": "xxh-1"}])
    for options in ["--work", "."], ["--work", "w", "--cache", "cache"], ["--work", "."]:
        rows = cli("export", "ingest", "--corpus", ".", *options).lines
        assert [row["id"] for row in rows] == ["a.txt", "b.txt"]


def test_a_linked_folder_is_read_once_and_a_linked_file_cannot_leave(cli, tmp_path):
    write(".", "corpus/text_files/a.txt", "more/b.txt", "more/b.jpg", "secret.txt", "secret.jpg")
    links = {"more": "more", "twice": "more", "up": ".", "c.txt": "secret.txt"}
    for name, target in (links | {"text_files/a.jpg": "secret.jpg"}).items():
        Path("corpus", name).symlink_to(tmp_path / target)
    outcome = cli("export", "ingest", "--corpus", "corpus")
    assert [(row["id"], row["images"]) for row in outcome.lines] == [
        ("more/b.txt", ["more/b.jpg"]),
        ("text_files/a.txt", []),
    ]
    assert outcome.err.count("outside the corpus folder") == 2


def test_cocos_file_names_cannot_leave_the_corpus(cli, tmp_path):
    write(".", "coco/images/a.jpg", "secret.jpg")
    names = ["a.jpg", "../secret.jpg", "../../secret.jpg", str(tmp_path / "secret.jpg")]
    document = {
        "images": [{"id": name, "file_name": name} for name in names],
        "annotations": [{"image_id": name, "caption": "A."} for name in names],
    }
    Path("coco/captions.json").write_text(json.dumps(document))
    for corpus in "coco", "coco/captions.json":
        assert [row["id"] for row in cli("export", "ingest", "--corpus", corpus).lines] == ["a.jpg"]


def test_a_text_does_not_take_another_texts_image(ingest):
    write("c", "story.txt", "story-2.txt", "story.jpg", "story-2.jpg", "Story-3.jpg")
    assert {row["id"]: sorted(row["images"]) for row in ingest("c")} == {
        "story.txt": ["Story-3.jpg", "story.jpg"],
        "story-2.txt": ["story-2.jpg"],
    }


def test_a_table_that_breaks_off_in_a_folder_fails_the_command(cli):
    (write("c", "a.txt") / "t.csv").write_text('id,text\n1,One.\n2,"Stop" he said.\n3,Three.\n')
    assert "t.csv: line 3" in cli("run", "ingest", "--corpus", "c").error
