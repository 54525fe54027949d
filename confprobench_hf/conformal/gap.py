"""The ranking-scoring gap (RSG), and how far it would move on another sample of items."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from confprobench_hf.conformal.protocol import FIT_PART, TEST_SHARE

_RESAMPLES = 1000
_MOST_UNITS = 1000
_FEWEST_UNITS = 10


def ranking_scoring_gap(pearson: float, width: float, scale: int) -> float:
    """`|Pearson| - (1 - width / (K - 1))`. Above 0, the judge ranks better than it scores.

    >>> ranking_scoring_gap(0.5, 3.0, scale=5)
    0.25
    """
    return abs(pearson) - (1 - width / (scale - 1))


def gap_or_none(pearson: float | None, width: float | None, scale: int) -> float | None:
    return None if pearson is None or width is None else ranking_scoring_gap(pearson, width, scale)


@dataclass(frozen=True, eq=False)
class Items:
    """What is resampled, one entry a row."""

    scores: np.ndarray
    ratings: np.ndarray
    problems: np.ndarray
    tests: np.ndarray
    widths: np.ndarray
    """Summed over `tests`."""


def refit_spread(widths: np.ndarray) -> float:
    """The standard deviation of a mean width that comes from fitting and calibrating on one finite sample.

    Resampling items holds their intervals fixed, so it misses this part. Subsamples with a share f of the rows vary
    around the full sample `(1 - f) / f` times as much as the full sample varies around the truth; and the mean over a
    few splits has noise of its own. `widths` has one mean width a split.
    """
    widths = widths[~np.isnan(widths)]
    if len(widths) < 2:
        return 0.0
    share = FIT_PART * (1 - TEST_SHARE)
    return float(widths.std(ddof=1) * np.sqrt(share / (1 - share) + 1 / len(widths)))


def _moments(first: np.ndarray, second: np.ndarray, scored: np.ndarray) -> list[np.ndarray]:
    x, y = np.zeros((2, len(scored)))
    if scored.any():
        x[scored], y[scored] = first - first.mean(), second - second.mean()
    return [scored, x, y, x * x, y * y, x * y]


def _correlations(sums: np.ndarray) -> np.ndarray:
    """A resample in which either side is constant shows no correlation."""
    n, x, y, xx, yy, xy = sums
    first, second = n * xx - x * x, n * yy - y * y
    varies = (first > 1e-9 * n * n) & (second > 1e-9 * n * n)
    return np.where(varies, (n * xy - x * y) / np.sqrt(np.where(varies, first * second, 1)), 0)


def bootstrap(items: Items, scale: int, spread: float, seed: int) -> dict[str, dict[str, float]]:
    """95% intervals for `pearson`, `spearman`, `width` and `rsg`, from resampling problems, if there are enough."""
    rng = np.random.default_rng([seed, 3])
    distinct, units = np.unique(items.problems, return_inverse=True)
    if len(distinct) < _FEWEST_UNITS or not items.tests.any():
        return {}
    # Random bundles of problems are as independent as problems are, and bound the cost.
    count = min(len(distinct), _MOST_UNITS)
    units = (rng.permutation(len(distinct)) % count)[units]
    scored = ~np.isnan(items.scores)
    judge, human = items.scores[scored], items.ratings[scored]
    columns = [
        *_moments(judge, human, scored),
        *_moments(rankdata(judge), rankdata(human), scored),
        items.tests,
        items.widths,
    ]
    draws = rng.integers(count, size=(_RESAMPLES, count)) + count * np.arange(_RESAMPLES)[:, None]
    times = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
    sums = np.array([np.bincount(units, column, count) for column in columns]) @ times.T
    linear = _correlations(sums[:6])
    widths = np.clip(
        sums[13] / np.where(sums[12] > 0, sums[12], np.nan) + rng.normal(0, spread, _RESAMPLES), 0, scale - 1
    )
    resampled = {
        "pearson": linear,
        "spearman": _correlations(sums[6:12]),
        "width": widths,
        "rsg": np.vectorize(ranking_scoring_gap)(linear, widths, scale),
    }
    return {
        name: dict(zip(("low", "high"), np.nanquantile(values, [0.025, 0.975]).tolist(), strict=True))
        for name, values in resampled.items()
    }
