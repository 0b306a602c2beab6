import threading
from itertools import count, islice

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from standfirst.data.batches import batched
from standfirst.data.errors import BadInput
from standfirst.pipeline.executors import threads
from standfirst.pipeline.executors.local import run_locally
from standfirst.pipeline.stage import Stage
from standfirst.runtime import processors


class Squares(Stage, threads.Threaded):
    name = "squares"

    def threading(self):
        return threads.Threading(batch_size=3)

    def prepare(self, item):
        if item < 0:
            raise BadInput("it is negative")
        return item

    def compute(self, prepared):
        return pa.record_batch({"square": [number**2 for number in prepared]})


@pytest.fixture(scope="module", autouse=True)
def four_cores():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threads, "thread_count", lambda: 4)
        yield


@given(st.lists(st.integers(-3, 9), max_size=300), st.integers(1, 20))
def test_every_input_gets_its_row_or_its_failure_in_order(numbers, chunk_size):
    keyed = [(str(place), number) for place, number in enumerate(numbers)]
    results = list(run_locally(Squares(), batched(keyed, chunk_size), len(keyed), None))
    rows = [row for result in results for batch in result.batches for row in batch.to_pylist()]
    assert rows == [{"key": key, "square": number**2} for key, number in keyed if number >= 0]
    failed = [key for result in results for key in result.failures]
    assert failed == [key for key, number in keyed if number < 0]


def test_all_threads_work_at_once_and_an_endless_input_is_not_read_far_ahead():
    together, numbers = threading.Barrier(4, timeout=10), count()

    def work(number):
        if number < 4:
            together.wait()
        return number

    assert list(islice(threads.map_ahead(work, numbers), 5)) == [0, 1, 2, 3, 4]
    assert next(numbers) < 100


@pytest.mark.parametrize("given, expected", [("", 8), ("3", 3), ("64", 8), ("0", 8), ("2,1", 8)])
def test_a_process_keeps_to_its_share_of_the_cores(monkeypatch, given, expected):
    monkeypatch.setattr(processors, "core_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", given)
    assert processors.thread_count() == expected
