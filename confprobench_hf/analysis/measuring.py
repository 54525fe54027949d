"""Measuring many views on the same resamples, and writing each figure as JSON."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from confprobench_hf.analysis.pairwise import PAIRWISE
from confprobench_hf.analysis.ratings import RATINGS
from confprobench_hf.analysis.steps import STEPS
from confprobench_hf.analysis.views import Analysis, View, texts
from confprobench_hf.scoring.arrays import Codes
from confprobench_hf.scoring.bootstrap import interval, resample, tally
from confprobench_hf.scoring.statistic import Figure, mean_of_figures

ANALYSES: Mapping[str, Analysis] = {"steps": STEPS, "score": RATINGS, "pairwise": PAIRWISE}


@dataclass(frozen=True)
class Measured:
    figure: Figure
    failed: int
    """The rows, or pairs of rows, that it lacks because the judge gave no usable answer."""

    def as_json(self) -> dict[str, Any]:
        figure = self.figure
        ends = interval(figure)
        low, high = ends or (None, None)
        entry: dict[str, Any] = {"value": figure.value, "low": low, "high": high, "n": figure.n, "failed": self.failed}
        if figure.value is None:
            entry["reason"] = figure.undefined
        elif ends is None and figure.samples.size > 1:
            entry["interval_reason"] = "it rests on fewer than two problems"
        return entry


def problem_codes(frame: pd.DataFrame, column: str = "problem_id") -> Codes:
    """Numbers the units of resampling in sorted order, so that the order of the rows cannot matter.

    A row with nothing in `column` falls back on its problem, and then on its id.
    """
    names = texts(frame, column)
    codes, known = pd.factorize(names, sort=True)
    if (codes >= 0).all():
        return codes
    if column != "problem_id":
        return np.where(codes >= 0, codes, len(known) + problem_codes(frame))
    return pd.factorize(names.astype(object).where(codes >= 0, frame["id"]), sort=True)[0]


def measure(
    sheets: Mapping[Any, Iterable[View]], problems: Codes, draws: int = 0, seed: int = 0
) -> dict[Any, dict[str, Measured]]:
    """The figures of each set of views. `problems` has the unit of resampling of each row of the table."""
    owners, tallies = [], []
    for key, views in sheets.items():
        for view in views:
            ok = view.rows["ok"].to_numpy()
            rows = view.rows if ok.all() else view.rows[ok]
            owners.append((key, len(ok) - len(rows)))
            tallies.append(tally(problems[rows["row"].to_numpy()], view.statistics(rows)))
    measured: dict[Any, dict[str, Measured]] = {key: {} for key in sheets}
    for (key, failed), figures in zip(owners, resample(tallies, draws, seed), strict=True):
        measured[key] |= {name: Measured(figure, failed) for name, figure in figures.items()}
    return {key: _with_overall(figures) for key, figures in measured.items()}


def _with_overall(measured: dict[str, Measured]) -> dict[str, Measured]:
    if "crs" not in measured or "css" not in measured:
        return measured
    scores = {name: measured[name] for name in ("crs", "css", "ccs")}
    overall = mean_of_figures({name.upper(): each.figure for name, each in scores.items()})
    return scores | {"overall": Measured(overall, max(each.failed for each in scores.values()))} | measured


def as_json(measured: Mapping[str, Measured], names: Iterable[str] | None = None) -> dict[str, dict[str, Any]]:
    return {name: measured[name].as_json() for name in (measured if names is None else names) if name in measured}
