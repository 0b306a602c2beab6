import ctypes
import logging
import platform
from types import SimpleNamespace

import pytest
import torch

from standfirst.data.errors import StandfirstError
from standfirst.runtime import devices, memory
from standfirst.runtime.precision import choose_precision

CPU, GPU = torch.device("cpu"), torch.device("cuda", 0)


@pytest.fixture
def messages(caplog):
    """What `devices` logs, as in a new process."""
    devices.report_device.cache_clear()
    devices._warn_of_unusable_gpu.cache_clear()
    devices.log.addHandler(caplog.handler)
    devices.log.propagate = False
    with caplog.at_level(logging.INFO, devices.log.name):
        yield lambda: caplog.messages
    devices.log.propagate = True
    devices.log.removeHandler(caplog.handler)


def test_the_device_and_precision_are_said_once(messages):
    for _ in range(2):
        choose_precision("fp32", CPU)
    assert messages() == ["running on the CPU in fp32"]


def test_a_driver_that_is_too_old_is_reported(messages, monkeypatch):
    def init():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 11040).")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "init", init)
    assert devices.best_device() == devices.best_device() == CPU
    (warning,) = messages()
    assert "cannot use this machine's GPU" in warning and "too old" in warning


@pytest.mark.parametrize(("free", "size"), [(0, 1), (2000, 14), (10**9, 64)])
def test_a_gpus_batch_follows_its_free_memory(monkeypatch, free, size):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, 10**9))
    for counter in "memory_reserved", "memory_allocated":
        monkeypatch.setattr(torch.cuda, counter, lambda _: 0)
    assert devices.batch_that_fits(GPU, 100, 64) == size
    assert devices.batch_that_fits(CPU, 100, 64) == 64


def test_a_full_gpu_names_the_setting():
    advice = devices.if_out_of_memory("lower decode.batch_size")
    with pytest.raises(StandfirstError, match=r"decode\.batch_size"), advice:
        raise torch.OutOfMemoryError("CUDA out of memory")


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_the_allocator_is_left_alone_until_the_program_allows_tuning(monkeypatch):
    calls = []
    libc = SimpleNamespace(mallopt=lambda *given: calls.append(given), malloc_trim=calls.append)
    monkeypatch.setattr(memory, "_allowed", False)
    monkeypatch.setattr(memory, "_released_at", -1e9)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    devices._warn_of_unusable_gpu()  # It loads the driver's library.
    monkeypatch.setattr(ctypes, "CDLL", lambda _: libc)
    devices.best_device()
    memory.release_freed_memory()
    assert not calls
    memory.allow_allocator_tuning()
    devices.best_device()
    memory.release_freed_memory()
    assert len(calls) == 4
