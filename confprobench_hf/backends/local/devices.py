"""Where a model runs, and in which precision."""

from __future__ import annotations

import os
from typing import Any

import torch

from confprobench_hf.errors import InputError

DTYPES = ("float32", "bfloat16", "float16")


def choose_device(asked: str | None) -> torch.device:
    """The device asked for, or else the best one present. Each rank of a machine takes its own GPU."""
    if asked is None:
        asked = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.device(asked)
    except RuntimeError:
        raise InputError(f"Unknown --device {asked!r}. Choose cpu, cuda, cuda:N or mps.") from None
    if device.type == "cpu":
        return device
    module = getattr(torch, device.type, None)
    count = module.device_count() if module is not None and module.is_available() else 0
    if not count or (device.index or 0) >= count:
        raise InputError(f"--device {asked} is not there: PyTorch finds {count} {device.type} devices. Try cpu.")
    if device.type == "cuda" and device.index is None:
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")) % count)
    return device


def choose_dtype(asked: str, device: torch.device, config: Any) -> str:
    """`auto` is float32 on a CPU, and the checkpoint's own precision elsewhere."""
    if asked in DTYPES:
        return asked
    if asked != "auto":
        raise InputError(f"Unknown --dtype {asked!r}. Choose auto, {', '.join(DTYPES)}.")
    if device.type == "cpu":
        return "float32"
    stored = str(config.dtype or config.get_text_config().dtype).removeprefix("torch.")
    if stored in ("float32", "float16"):
        return stored
    slow_bfloat16 = device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
    return "float16" if slow_bfloat16 else "bfloat16"


def is_out_of_memory(error: BaseException) -> bool:
    # Only CUDA's allocator has an exception class of its own.
    message = str(error).lower()
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or (
        isinstance(error, RuntimeError) and ("out of memory" in message or "can't allocate memory" in message)
    )
