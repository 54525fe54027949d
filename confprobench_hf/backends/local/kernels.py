"""Faster float32 matrix products on AMD processors with AVX-512, where oneDNN beats PyTorch's default, MKL."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

# Below these sizes oneDNN's set-up costs more than it saves.
_FEWEST_ROWS = 128
_FEWEST_WEIGHTS = 2**16


def layers_for_onednn(model: Any) -> list[torch.nn.Linear]:
    """The linear layers that gain from oneDNN on this machine, leaving out quantised and hooked ones."""
    if not (torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled and _is_faster_here()):
        return []
    return [
        layer
        for layer in model.modules()
        if type(layer) is torch.nn.Linear
        and type(layer.weight) is torch.nn.Parameter
        and "forward" not in vars(layer)
        and (layer.weight.device.type, layer.weight.dtype) == ("cpu", torch.float32)
        and layer.weight.numel() >= _FEWEST_WEIGHTS
    ]


@contextmanager
def onednn(layers: Sequence[torch.nn.Linear]) -> Iterator[None]:
    for layer in layers:
        layer.forward = partial(_linear, layer)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


def _is_faster_here() -> bool:
    """With AVX2 alone, MKL is the faster."""
    cpu = torch.cpu.get_capabilities()
    suits = "AMD" in cpu.get("cpu_name", "") and bool(cpu.get("avx512_f"))
    return suits and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def _linear(layer: torch.nn.Linear, states: torch.Tensor) -> torch.Tensor:
    if states.numel() < _FEWEST_ROWS * layer.in_features:
        return torch.nn.functional.linear(states, layer.weight, layer.bias)
    return torch.ops.mkldnn._linear_pointwise(states, layer.weight, layer.bias, "none", [], "")
