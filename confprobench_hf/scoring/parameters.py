"""The constants in the definitions of CRS and CCS."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real

from confprobench_hf.errors import InputError

_MAX_BINS = 100


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """The defaults were not checked against the paper's text, so each can be set and results record them."""

    verdict_threshold: float = 0.5
    change_threshold: float = 0.01
    large_change_threshold: float = 0.2
    ccr_weight: float = 0.4
    accm_weight: float = 0.4
    sccr_weight: float = 0.2
    accm_scale: float = 5.0
    sccr_scale: float = 5.0
    ece_weight: float = 0.5
    delta_ece_weight: float = 0.5
    ece_scale: float = 5.0
    bins: int = 10

    @classmethod
    def of(cls, settings: Mapping[str, float] | None) -> Parameters:
        """The defaults, with a user's checked `settings` in their place."""
        known = [field.name for field in fields(cls)]
        chosen = dict(settings or {})
        for name, value in chosen.items():
            if name not in known:
                raise InputError(f"There is no parameter {name!r}. Choose from: {', '.join(known)}.")
            if not isinstance(value, Real) or not math.isfinite(value) or value < 0:
                raise InputError(f"The parameter {name} is {value!r}. Give a number of 0 or more.")
            if name.endswith("threshold") and value > 1:
                raise InputError(f"The parameter {name} is {value!r}. Give a number from 0 to 1.")
        bins = chosen.pop("bins", cls.bins)
        if bins != int(bins) or not 1 <= bins <= _MAX_BINS:
            raise InputError(f"The parameter bins is {bins!r}. Give a whole number from 1 to {_MAX_BINS}.")
        return cls(bins=int(bins), **{name: float(value) for name, value in chosen.items()})
