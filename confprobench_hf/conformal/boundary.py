"""Intervals on a rating scale, and the two ways of moving their ends to whole numbers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

_DECIMALS = 9


@dataclass(frozen=True, eq=False)
class Intervals:
    """One closed interval a row. Both ends of an empty one are NaN: it has width 0 and covers nothing.

    >>> raw = Intervals.between([1.4, 2.2], [3.7, 2.9])
    >>> raw.inward().width.tolist(), raw.outward().width.tolist()
    ([1.0, 0.0], [3.0, 1.0])
    """

    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def between(cls, lower: ArrayLike, upper: ArrayLike) -> Intervals:
        """Intervals from their ends. Ends that cross make an empty one."""
        lower, upper = np.asarray(lower, dtype=float), np.asarray(upper, dtype=float)
        holds = lower <= upper
        return cls(np.where(holds, lower, np.nan), np.where(holds, upper, np.nan))

    @property
    def width(self) -> np.ndarray:
        return np.nan_to_num(self.upper - self.lower)

    def covers(self, ratings: ArrayLike) -> np.ndarray:
        ratings = np.asarray(ratings, dtype=float)
        return (self.lower <= ratings) & (ratings <= self.upper)

    def inward(self) -> Intervals:
        """`[ceil l, floor u]`: narrower, with the same coverage of whole-number ratings."""
        return Intervals.between(np.ceil(self.lower.round(_DECIMALS)), np.floor(self.upper.round(_DECIMALS)))

    def outward(self) -> Intervals:
        """`[floor l, ceil u]`: wider, with more coverage."""
        return Intervals.between(np.floor(self.lower.round(_DECIMALS)), np.ceil(self.upper.round(_DECIMALS)))

    def within(self, low: float, high: float) -> Intervals:
        return Intervals.between(np.maximum(self.lower, low), np.minimum(self.upper, high))

    def hull(self, other: Intervals) -> Intervals:
        return Intervals(np.fmin(self.lower, other.lower), np.fmax(self.upper, other.upper))
