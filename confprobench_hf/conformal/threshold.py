"""The one order statistic on which every coverage guarantee rests."""

from __future__ import annotations

import math

import numpy as np


def _ceil(value: float) -> int:
    # In floats, 100 * (1 - 0.45) is a little over 55.
    return math.ceil(round(value, 9))


def rank(rows: int, alpha: float, problem_size: float = 1) -> int:
    """Which score, counting the smallest as 1, is the threshold: `ceil((n + 1)(1 - alpha))` for independent rows.

    The 1 stands for the unseen row. Where rows come in problems, a whole problem is unseen, so its size stands there.
    """
    return _ceil((rows + problem_size) * (1 - alpha))


def rows_needed(alpha: float, problem_size: float = 1) -> int:
    """The fewest calibration rows whose `rank` exists."""
    return _ceil(problem_size * (1 - alpha) / alpha)


def problem_size(problems: np.ndarray | None) -> float:
    """The size of the problem that a random row belongs to, on average."""
    if problems is None or not len(problems):
        return 1.0
    sizes = np.unique(problems, return_counts=True)[1]
    return float(sizes @ sizes / sizes.sum())


def threshold(scores: np.ndarray, alpha: float, size: float = 1) -> float:
    """The conformal quantile of nonconformity scores; infinite where there are too few."""
    position = rank(len(scores), alpha, size)
    if position > len(scores):
        return math.inf
    return float(np.partition(scores, position - 1)[position - 1])
