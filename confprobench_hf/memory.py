"""Handing freed memory back between the stages of a run."""

import ctypes
import platform

import pyarrow as pa


def release_unused() -> None:
    """Arrow and `malloc`, which NumPy uses, each keep what they have freed, where nothing else can reuse it."""
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
