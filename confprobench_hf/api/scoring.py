"""`confprobench score`."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from confprobench_hf.analysis import analyse
from confprobench_hf.analysis.reading import read_predictions
from confprobench_hf.errors import InputError
from confprobench_hf.files import write_json
from confprobench_hf.scoring.bootstrap import DRAWS
from confprobench_hf.store import Judged, RunFolder

log = logging.getLogger(__name__)


def score(
    source: str | Path | pd.DataFrame,
    *,
    task: str | None = None,
    columns: Mapping[str, str] | None = None,
    group_by: Sequence[str] = (),
    labels: str | None = None,
    probabilities: str | None = None,
    confidence_of: str | None = None,
    parameters: Mapping[str, float] | None = None,
    draws: int = DRAWS,
    seed: int = 0,
) -> dict[str, Any]:
    """Score a run folder, or predictions made elsewhere, and return the results. A run's `results.json` is renewed.

    Args:
        source: a run folder, or a file or DataFrame of step, score or pairwise predictions.
        task: `steps`, `score` or `pairwise`, where a table's columns do not tell.
        columns: our column names mapped to the table's.
        group_by: further columns to break the figures down by.
        labels: what numeric step labels mean: `minus-wrong`, `minus-unscored` or `one-wrong`.
        probabilities: `fraction` or `percent`.
        confidence_of: whether a step table's `confidence` is in its `verdict`, or in the step being `correct`.
        parameters: constants of CRS and CCS to change, such as `{"bins": 15}`.
        draws: how many bootstrap resamples to take; 0 gives no intervals.
        seed: the seed of the resamples.
    """
    group_by = [group_by] if isinstance(group_by, str) else group_by
    for_tables = {"column": columns, "labels": labels, "probabilities": probabilities, "confidence-of": confidence_of}
    if is_folder(source) and (flag := next((flag for flag, value in for_tables.items() if value), None)):
        raise InputError(f"--{flag} says how to read a table, and {source} is a run. Leave it out.")
    judged = load(
        source,
        task=task,
        columns=columns,
        group_by=group_by,
        labels=labels,
        probabilities=probabilities,
        confidence_of=confidence_of,
    )
    results = analyse(judged, group_by=group_by, parameters=parameters, draws=draws, seed=seed)
    if is_folder(source):
        path = RunFolder.open(source).results_path
        try:
            write_json(path, results)
        except OSError as error:
            log.warning("Could not update %s: %s.", path, error.strerror or error)
    return results


def is_folder(source: str | Path | pd.DataFrame) -> bool:
    return not isinstance(source, pd.DataFrame) and Path(source).is_dir()


def load(source: str | Path | pd.DataFrame, **reading: Any) -> Judged:
    """A run's predictions, or a table's, read with the options of `read_predictions`."""
    if not is_folder(source):
        return read_predictions(source, **reading)
    # Scoring a file need not wait for the dataset and task layers to load.
    from confprobench_hf.api.runs import load_run

    return load_run(source)
