"""Seeded random choices that are the same on every version of Python."""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")


class Dice:
    """Everything is built on `Random.random`, the only method whose sequence Python promises to keep."""

    def __init__(self, *seed: object) -> None:
        self._random = random.Random("/".join(map(str, seed))).random

    def chance(self, probability: float) -> bool:
        return self._random() < probability

    def whole(self, low: int, high: int, step: int = 1) -> int:
        """One of `low`, `low + step`, ... up to and including `high`."""
        return self.pick(range(low, high + 1, step))

    def decimal(self, low: float, high: float, step: float) -> float:
        """Like `whole`, for a step such as 0.05."""
        return round(low + step * self.whole(0, round((high - low) / step)), 10)

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self._random() * len(options))]

    def sample(self, options: Iterable[T], count: int) -> list[T]:
        """`count` of the options, without replacement and in random order."""
        left = list(options)
        return [left.pop(int(self._random() * len(left))) for _ in range(count)]

    def shuffled(self, options: Sequence[T]) -> list[T]:
        return self.sample(options, len(options))
