"""What decides the perturbations of a dataset."""

from __future__ import annotations

import random
from dataclasses import dataclass
from typing import Literal

from confprobench_hf.errors import InputError
from confprobench_hf.schema import PERTURBED

_RANGES = {"noise": (0.005, 0.5), "scale": (0.1, 0.99), "rotation": (0.5, 180.0), "small_rotation": (0.5, 10.0)}


@dataclass(frozen=True, kw_only=True)
class PerturbSettings:
    """The seed, the design and the strengths. Every field is recorded with the dataset."""

    seed: int = 0
    design: Literal["all", "paper"] = "all"
    """`all` gives a row every perturbation that applies to it; `paper` gives it one, in equal shares."""
    configs: tuple[str, ...] = PERTURBED
    noise: float = 0.06
    """The standard deviation of the noise, where black is 0 and white is 1."""
    scale: float = 0.75
    """The size of the picture inside its unchanged frame."""
    rotation: float = 15.0
    """Degrees, either way."""
    small_rotation: float = 3.0
    """The most degrees that are used where the text depends on direction."""

    def __post_init__(self) -> None:
        if self.design not in ("all", "paper"):
            raise InputError(f"Unknown --design {self.design!r}. Choose all or paper.")
        for config in self.configs:
            if config not in PERTURBED:
                raise InputError(f"Unknown perturbation {config!r}. Choose from {', '.join(PERTURBED)}.")
        object.__setattr__(self, "configs", tuple(config for config in PERTURBED if config in self.configs))
        for name, (low, high) in _RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(
                    f"--{name.replace('_', '-')} is {getattr(self, name)}. Give a value from {low:g} to {high:g}."
                )


def seeded(*key: object) -> random.Random:
    """A generator that depends on `key` alone, in any process."""
    return random.Random("\x1f".join(map(str, key)).encode("utf-8", "surrogatepass"))
