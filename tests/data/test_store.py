import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from standfirst.data.errors import StandfirstError
from standfirst.data.store import shards as store_module
from standfirst.data.store.keys import digest, digest_file
from standfirst.data.store.rows import key_array, tensor_column
from standfirst.data.store.shards import Store


def batch(numbers):
    tensors = np.array([np.full((2, 3), number) for number in numbers], np.float16)
    return pa.record_batch(
        {"key": list(map(digest, numbers)), "number": numbers, "tensor": tensor_column(tensors)}
    )


@given(
    st.lists(st.lists(st.integers(0, 30), min_size=1, unique=True), max_size=5),
    st.lists(st.integers(0, 40)),
)
def test_writers_that_overlap_store_each_row_once(commits, asked):
    with tempfile.TemporaryDirectory() as cache:
        writers = [Store(Path(cache), "stage", {}) for _ in commits]
        for half in slice(0, 1), slice(1, None):  # Each writer commits twice, between the others.
            for writer, numbers in zip(writers, commits, strict=True):
                if numbers[half]:
                    writer.commit(batch(numbers[half]))
        rows, stored = Store(Path(cache), "stage", {}).rows(), {n for c in commits for n in c}
        assert len(rows) == len(stored)
        positions, present = (
            rows.locate(key_array(map(digest, asked))),
            [n for n in asked if n in stored],
        )
        assert [row["number"] for row in rows.read(positions[positions >= 0])] == present
        assert [t.tolist() for t in rows.tensors(list(map(digest, present)), "tensor")] == [
            [[n] * 3] * 2 for n in present
        ]
        table = rows.table(key_array(map(digest, asked)))
        assert sorted(row["number"] for row in table.to_pylist()) == sorted(set(present))


def test_tensors_are_views_of_the_file(tmp_path):
    Store(tmp_path, "stage", {}).commit(batch(list(range(1000))))
    before = pa.total_allocated_bytes()
    rows = Store(tmp_path, "stage", {}).rows()
    assert pa.total_allocated_bytes() == before
    (view,) = rows.tensors([digest(7)], "tensor")
    assert not view.flags.owndata and not view.flags.writeable


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_truncated_shard_counts_as_absent(tmp_path, share):
    store = Store(tmp_path, "stage", {})
    store.commit(batch([1]))
    store.commit(batch([2]))
    first = min(store.folder.glob("*.arrow"))
    first.write_bytes(first.read_bytes()[: int(share * first.stat().st_size)])
    rows = Store(tmp_path, "stage", {}).rows()
    assert digest(1) not in rows and digest(2) in rows


def test_a_later_format_is_refused_and_left_alone(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(store_module, "FORMAT", 2)
        Store(tmp_path, "stage", {}).commit(batch([1]))
    with pytest.raises(StandfirstError, match="later standfirst"):
        Store(tmp_path, "stage", {}).rows()
    assert list(tmp_path.rglob("*.arrow"))


def test_a_files_digest_follows_its_content_alone(tmp_path):
    first, second = tmp_path / "a", tmp_path / "b"
    first.write_text("same")
    second.write_text("same")
    assert digest_file(first) == digest_file(second)
    second.write_text("other")
    assert digest_file(first) != digest_file(second)
