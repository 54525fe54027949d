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
from confprobench_hf.analysis.views import Analysis, View, texts, where
from confprobench_hf.scoring.arrays import Codes
from confprobench_hf.scoring.bootstrap import Tally, interval, resample, tally
from confprobench_hf.scoring.statistic import Figure, mean_of_figures

ANALYSES: Mapping[str, Analysis] = {"steps": STEPS, "score": RATINGS, "pairwise": PAIRWISE}
_BATCH_BYTES = 12 * 2**20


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
    tallied = {key: _tallied(views, problems) for key, views in sheets.items()}
    return _resampled(tallied, draws, seed)


def measure_with_parts(
    whole: Iterable[View], parts: Iterable[tuple[Any, Iterable[View]]], problems: Codes, draws: int, seed: int
) -> dict[Any, dict[str, Measured]]:
    """As `measure`, with `whole` under the key None. Only a few of its `parts` are in memory at a time."""
    batch = {None: _tallied(whole, problems)}
    # A tally without terms keeps every problem in each batch's resamples, so that all batches draw the same ones.
    everyone = np.unique(np.concatenate([each.problems for each, _ in batch[None]]))
    anchor = Tally(everyone, np.zeros((0, everyone.size)), [])
    measured: dict[Any, dict[str, Measured]] = {}
    for key, views in parts:
        if sum(each.sums.nbytes for sheet in batch.values() for each, _ in sheet) > _BATCH_BYTES:
            measured |= _resampled(batch, draws, seed, anchor)
            batch = {}
        batch[key] = _tallied(views, problems)
    return measured | _resampled(batch, draws, seed, anchor)


def _tallied(views: Iterable[View], problems: Codes) -> list[tuple[Tally, int]]:
    """Each view's tally, and how many of its rows failed."""
    found = []
    for view in views:
        rows = where(view.rows, view.rows["ok"])
        found.append((tally(problems[rows["row"].to_numpy()], view.statistics(rows)), len(view.rows) - len(rows)))
    return found


def _resampled(
    sheets: Mapping[Any, list[tuple[Tally, int]]], draws: int, seed: int, *beside: Tally
) -> dict[Any, dict[str, Measured]]:
    figures = iter(resample([*(each for sheet in sheets.values() for each, _ in sheet), *beside], draws, seed))
    return {
        key: _with_overall(
            {name: Measured(figure, failed) for _, failed in sheet for name, figure in next(figures).items()}
        )
        for key, sheet in sheets.items()
    }


def _with_overall(measured: dict[str, Measured]) -> dict[str, Measured]:
    if "crs" not in measured or "css" not in measured:
        return measured
    scores = {name: measured[name] for name in ("crs", "css", "ccs")}
    overall = mean_of_figures({name.upper(): each.figure for name, each in scores.items()})
    return scores | {"overall": Measured(overall, max(each.failed for each in scores.values()))} | measured


def as_json(measured: Mapping[str, Measured], names: Iterable[str] | None = None) -> dict[str, dict[str, Any]]:
    return {name: measured[name].as_json() for name in (measured if names is None else names) if name in measured}
