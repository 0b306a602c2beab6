from pathlib import Path

import pytest
from builders import photo, write_msmo_article


@pytest.fixture
def release(tmp_path):
    root = tmp_path / "msmo"
    write_msmo_article(
        root / "data12",
        "aa",
        "It 's here",
        "`` Yes , '' he said .\nOk .",
        ["One", "Two"],
        range(11),
    )
    write_msmo_article(root / "valid_data", "bb", body="", summary=[])
    write_msmo_article(root / "test_data", "cc", images=[1, 2])
    write_msmo_article(root / "test_data", "dd", images=[3])
    (root / "image_annotation.txt").write_text("None\ncc_2.jpg cc_1.jpg cc_2.jpg\n")
    return root


def test_the_release_is_read_whole(ingest, release):
    train, test, unannotated, validation = ingest(release)
    assert (train["split"], train["subset"], train["title"]) == ("train", 12, "It's here")
    assert (train["text"], train["summary"]) == ('"Yes," he said.\nOk.', "One\nTwo")
    assert train["images"] == [f"aa_{number}.jpg" for number in range(1, 12)]
    assert train["captions"][9] == "Photo 10."
    assert (test["split"], test["gold_images"]) == ("test", ["cc_2.jpg", "cc_1.jpg", "cc_2.jpg"])
    assert (unannotated["gold_images"], validation["split"], validation["summary"]) == (
        [],
        "validation",
        "",
    )


def test_its_unconfirmed_forms_give_the_same_rows(ingest, release):
    clean = ingest(release)
    (release / "image_annotation.txt").rename(release / "test_data/image_annotation.txt")
    (release / "data12").rename(release / "inner")
    (release / "data12").mkdir()
    (release / "inner").rename(release / "data12/data12")
    (release / "test_data/article/cc.txt").write_bytes(
        b"\xef\xbb\xbf@title A title\r\n@body A body .\r\n\r\n\r\n@summary A highlight"
    )
    (release / "test_data/img/cc_1.jpg").write_bytes(photo(1, format="PNG"))
    (release / "test_data/article/._cc.txt").write_bytes(b"\x00\x05")
    wrapper = Path("unpacked")
    wrapper.mkdir()
    release.rename(wrapper / "MSMO")
    assert [row | {"source": ""} for row in ingest(wrapper)] == [
        row | {"source": ""} for row in clean
    ]


def test_one_part_is_a_corpus_with_its_gold_images(ingest, release):
    assert ingest(release / "test_data") == [
        row for row in ingest(release) if row["split"] == "test"
    ]
