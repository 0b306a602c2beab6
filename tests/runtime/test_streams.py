import time

import pytest
import torch

from standfirst.runtime.streams import in_streams, stop_if_abandoned, stream_count

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_streams_share_the_threads_and_give_them_back():
    results = dict(in_streams(lambda n: (n * n, torch.get_num_threads()), [3, 4, 5], CPU))
    assert results == {0: (9, 1), 1: (16, 1), 2: (25, 1)} and torch.get_num_threads() == 2


def test_a_fault_in_one_stream_stops_the_other():
    def work(endless):
        while endless:
            stop_if_abandoned()
            time.sleep(0.01)
        raise ValueError("fault")

    with pytest.raises(ValueError, match="fault"):
        list(in_streams(work, [True, False], CPU))


@pytest.mark.parametrize(("cores", "streams"), [(1, 1), (2, 2), (3, 3), (6, 3), (7, 3), (64, 4)])
def test_the_streams_follow_the_cores(cores, streams):
    torch.set_num_threads(cores)
    assert stream_count(CPU) == streams
