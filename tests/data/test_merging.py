"""Small shards are merged, and no row is lost or doubled on the way."""

import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from standfirst.data.store import cache, shards
from standfirst.data.store.cache import Cache
from standfirst.data.store.keys import digest
from standfirst.data.store.shards import Store, seconds_of


def batch(*numbers):
    return pa.record_batch({"key": list(map(digest, numbers)), "n": list(numbers)})


def numbers(folder):
    return sorted(
        n for shard in Store(folder, "s", {}).rows().batches for n in shard["n"].to_pylist()
    )


@pytest.fixture
def few(monkeypatch):
    monkeypatch.setattr(shards, "_MOST_SMALL_SHARDS", 4)


def test_a_long_run_leaves_few_shards(tmp_path):
    store = Store(tmp_path, "s", {})
    for number in range(100):
        store.commit(batch(number), seconds=1)
        store.merge_small_shards()
    assert len(list(store.folder.glob("*.arrow"))) <= 32 and numbers(tmp_path) == list(range(100))
    assert sum(map(seconds_of, store.shards().values())) == 100


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 20)), min_size=8, max_size=30))
def test_parts_that_merge_each_others_shards_store_each_row_once(tmp_path_factory, few, commits):
    folder = tmp_path_factory.mktemp("parts")
    parts = [Store(folder, "s", {}) for _ in range(3)]
    for part, number in dict.fromkeys(commits):
        parts[part].commit(batch(number))
        parts[part].merge_small_shards()
    assert numbers(folder) == sorted({number for _, number in commits})


def test_a_merge_that_is_cut_short_doubles_nothing(tmp_path, few, monkeypatch):
    store = Store(tmp_path, "s", {})
    for number in range(5):
        store.commit(batch(number))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        unlink = Path.unlink

        def killed(path, missing_ok=False):
            if path.suffix == ".arrow":
                raise KeyboardInterrupt
            unlink(path, missing_ok)

        patch.setattr(Path, "unlink", killed)
        store.merge_small_shards()
    assert len(list(store.folder.glob("*.arrow"))) == 6 and numbers(tmp_path) == list(range(5))
    Store(tmp_path, "s", {}).merge_small_shards()
    assert len(list(store.folder.glob("*.arrow"))) == 4 and numbers(tmp_path) == list(range(5))


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_a_shard_that_cannot_be_mapped_is_not_damaged(tmp_path):
    store = Store(tmp_path, "s", {})
    store.commit(pa.record_batch({"key": [digest(0)], "bytes": [bytes(40 << 20)]}))
    script = f"""
import resource, pathlib
from standfirst.data.store.shards import Store
room = int(open("/proc/self/statm").read().split()[0]) * 4096 + (20 << 20)
resource.setrlimit(resource.RLIMIT_AS, (room, room))
Store(pathlib.Path("{tmp_path}"), "s", {{}}).rows()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "allocate memory" in done.stderr and len(Store(tmp_path, "s", {}).rows()) == 1


def test_scratch_rows_are_kept_when_they_leave_memory(monkeypatch):
    monkeypatch.setattr(cache, "_MOST_IN_MEMORY", 100)
    store = Cache().store("s", {})
    for number in range(10):
        store.commit(batch(number))
    assert [store.rows().get(digest(n))["n"][0].as_py() for n in range(10)] == list(range(10))
    assert len(store.shards()) == 4
