"""Tuning glibc's allocator for models, which free and make large tensors all the time.

The allocator belongs to the whole process, so nothing here acts until the program allows it.
"""

import ctypes
import platform
import time

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3  # from malloc.h
_THREAD_HEAP = 64 << 20  # bytes. An empty one is unmapped, unless the padding is larger.
_SECONDS_BETWEEN_RELEASES = 10
_allowed = False
_released_at = time.monotonic()


def allow_allocator_tuning() -> None:
    """Let models tune this process's allocator. The command line and its workers call this."""
    global _allowed
    _allowed = platform.libc_ver()[0] == "glibc"


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the system, only to fault it in again."""
    if _allowed:
        for option in _M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD:
            ctypes.CDLL(None).mallopt(option, 1 << 30)
        ctypes.CDLL(None).mallopt(_M_TOP_PAD, 2 * _THREAD_HEAP)


def release_freed_memory() -> None:
    """Hand kept memory back now and then. A long job calls this between batches.

    An aligned tensor does not fit the hole that another of its size has left, so the memory that
    is kept would otherwise grow with the corpus.
    """
    global _released_at
    if _allowed and time.monotonic() - _released_at > _SECONDS_BETWEEN_RELEASES:
        _released_at = time.monotonic()
        ctypes.CDLL(None).malloc_trim(0)
