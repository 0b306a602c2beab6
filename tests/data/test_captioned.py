import json
from collections import Counter

import pytest
from builders import photo, write_jsonl
from hypothesis import given
from hypothesis import strategies as st

from standfirst import open_stage
from standfirst.data.corpora import scan
from standfirst.data.settings.corpus import Columns


def coco(captions):
    return {
        "images": [{"id": at, "file_name": f"{at}.jpg"} for at in range(len(captions))],
        "annotations": [
            {"image_id": at, "caption": c} for at, own in enumerate(captions) for c in own
        ],
    }


@given(st.lists(st.lists(st.text(min_size=1).filter(str.strip), min_size=1), min_size=1))
def test_every_coco_caption_stays_with_its_image(tmp_path_factory, captions):
    path = tmp_path_factory.mktemp("coco") / "captions.json"
    path.write_text(json.dumps(coco(captions)))
    images = [entry.read().images[0] for entry in scan(str(path), Columns())]
    assert [[image.caption, *image.more_captions] for image in images] == captions


@pytest.mark.parametrize("corpus", ["coco", "coco/annotations/captions_val2017.json"])
def test_cocos_own_layout_is_read(ingest, tmp_path, corpus):
    for folder in "annotations", "val2017":
        (tmp_path / "coco" / folder).mkdir(parents=True)
    (tmp_path / "coco/val2017/0.jpg").write_bytes(photo(0))
    (tmp_path / "coco/annotations/captions_val2017.json").write_text(json.dumps(coco([["A", "B"]])))
    (tmp_path / "coco/annotations/instances_val2017.json").write_text(
        '{"annotations": [{"area": 1}]}'
    )
    (row,) = ingest(corpus)
    assert (row["split"], row["images"], row["captions"]) == ("validation", ["0.jpg"], ["A"])
    assert open_stage("ingest")["more_captions"].to_pylist() == [[["B"]]]


def test_flickr8k_is_read_as_it_lies(ingest, test_data):
    splits = Counter(row["split"] for row in ingest(test_data / "flickr8k"))
    assert splits == {"train": 1600, "validation": 200, "test": 200}


def test_textcaps_rows_join_into_images(ingest, test_data, tmp_path):
    document = json.loads((test_data / "textcaps/TextCaps_0.1_val_sample.json").read_text())
    (tmp_path / "textcaps/train_images").mkdir(parents=True)
    (tmp_path / "textcaps/TextCaps_0.1_val.json").write_text(json.dumps(document))
    references = {row["image_id"]: row["reference_strs"] for row in document["data"]}
    for seed, name in enumerate(references):
        (tmp_path / f"textcaps/train_images/{name}.jpg").write_bytes(photo(seed))
    rows = ingest("textcaps")
    assert [row["images"] for row in rows] == [[f"train_images/{name}.jpg"] for name in references]
    assert {row["split"] for row in rows} == {"validation"}
    assert [rows[0]["captions"][0], *rows[0]["more_captions"][0]] == document["data"][0][
        "reference_strs"
    ]


def test_a_table_gives_an_image_several_captions(ingest, tmp_path):
    (tmp_path / "a.jpg").write_bytes(photo(0))
    rows = [
        {"images": ["a.jpg"], "captions": ["A", "B"]},
        {"images": ["a.jpg", "a.jpg"], "captions": [["A", "B"], "C"]},
    ]
    read = ingest(write_jsonl(tmp_path / "c.jsonl", rows))
    assert [(row["captions"], row["more_captions"]) for row in read] == [
        (["A"], [["B"]]),
        (["A", "C"], [["B"], []]),
    ]


def test_coco_json_with_a_field_missing_is_named(cli, tmp_path):
    (tmp_path / "c.json").write_text('{"annotations": [{"image_id": 1, "caption": "A"}]}')
    assert "lacks 'images'" in cli("run", "ingest", "--corpus", "c.json").error
