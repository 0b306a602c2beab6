"""Tuning glibc's allocator for models, which free and make large tensors all the time."""

import ctypes
import platform
import time

_SECONDS_BETWEEN_RELEASES = 10
_released_at = time.monotonic()


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the system, only to fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for option in trim_threshold, mmap_threshold:
            ctypes.CDLL(None).mallopt(option, 1 << 30)


def release_freed_memory() -> None:
    """A long job calls this between batches. An aligned tensor does not fit the hole that its
    like has left, so the memory that is kept would otherwise grow with the corpus."""
    global _released_at
    if time.monotonic() - _released_at > _SECONDS_BETWEEN_RELEASES:
        _released_at = time.monotonic()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
