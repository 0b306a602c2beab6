import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from standfirst.runtime import prepared
from standfirst.runtime.prepared import prepared_folder


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "standfirst/prepared"


def read(key, made, library="pytest"):
    def prepare(folder):
        made.append(key)
        (folder / "weights").write_text(key * 10)

    with prepared_folder("toy", key, [library], prepare) as folder:
        return (folder / "weights").read_text()


def test_a_model_is_prepared_once_for_each_key_and_library_version():
    made = []
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: read("a", made), range(4))) == {"a" * 10}
    assert read("b", made) == "b" * 10
    read("a", made, library="numpy")
    assert made == ["a", "b", "a"]


def test_an_interrupted_preparation_leaves_nothing_to_be_read():
    def interrupted(folder):
        (folder / "weights").write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), prepared_folder("toy", "a", ["pytest"], interrupted):
        pass
    assert read("a", []) == "a" * 10


def test_the_longest_unused_make_way(cache, monkeypatch):
    monkeypatch.setattr(prepared, "_MOST_BYTES", 50)
    made = []
    for key in "abc":
        read(key, made)
    for folder in cache.glob("toy-*"):
        os.utime(folder, (0, ord((folder / "weights").read_text()[0])))
    for key in "adacb":
        read(key, made)
    assert made == list("abcdb")


def test_a_cache_that_cannot_be_written_costs_only_time(cache, caplog):
    cache.parent.write_text("a file in the folder's place")
    assert read("a", []) == "a" * 10
    assert "cannot keep the prepared toy model" in caplog.text


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("aa")])
def test_a_folder_that_lost_a_file_or_a_part_of_one_is_prepared_anew(cache, damage):
    read("a", [])
    damage(*cache.glob("toy-*/weights"))
    assert read("a", []) == "a" * 10
