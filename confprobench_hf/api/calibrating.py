"""The `calibrate` command."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from confprobench_hf.analysis.calibration import Calibrator, check_replaceable, load_calibrator, read_verdicts
from confprobench_hf.analysis.calibration_output import write_applied
from confprobench_hf.analysis.calibration_scores import train_scores
from confprobench_hf.analysis.calibration_verdicts import DEFAULT_RECALIBRATION, train_verdicts
from confprobench_hf.analysis.intervals_joining import read_panel
from confprobench_hf.analysis.intervals_reading import Judgments, ScoreColumns
from confprobench_hf.api.intervals import open_sources
from confprobench_hf.conformal import ConformalPredictor
from confprobench_hf.conformal.acceptance import Promise
from confprobench_hf.errors import InputError
from confprobench_hf.store.judged import Judged
from confprobench_hf.tables import read_table

log = logging.getLogger(__name__)

_VERDICT_COLUMNS = ("p_correct", "step", "p_a", "swapped", "verdict")


def _is_score_judge(sources: list[Judgments], task: str | None, columns: Mapping[str, str] | None) -> bool:
    if not sources:
        raise InputError("There is nothing to read. Give a run folder, or one or more tables.")
    if isinstance(sources[0], Judged):
        return sources[0].task == "score"
    if task is not None:
        return task == "score"
    table = read_table(sources[0], known=[*_VERDICT_COLUMNS, "id", "logprob_1", "prediction"], columns=columns or {})
    return "logprob_1" in table or not any(column in table for column in _VERDICT_COLUMNS)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _refuse(reason: str, **options: Any) -> None:
    for name in _given(**options):
        raise InputError(f"--{name.replace('_', '-')} has no use {reason}.")


def calibrate(
    *sources: str | Path | pd.DataFrame,
    out: str | Path | None = None,
    apply: str | Path | None = None,
    task: str | None = None,
    method: str | None = None,
    alpha: float | None = None,
    mondrian: str | None = None,
    group_feature: bool = True,
    error_rate: float | None = None,
    guarantee: float | None = None,
    seed: int = 0,
    logprobs: str | Sequence[str] | None = None,
    label: str | None = None,
    prediction: str | None = None,
    group: str | None = None,
    id: str | None = None,
    scale: int | None = None,
    columns: Mapping[str, str] | None = None,
    labels: str | None = None,
    probabilities: str | None = None,
    confidence_of: str | None = None,
) -> dict[str, Any]:
    """Make a calibrator from labelled judgments and save it; or, with `apply`, calibrate new judgments.

    Args:
        sources: A run folder or a table. Several score judges are joined on `id`, and fused.
        out: Where to write: by default `calibrator.json`, or with `apply`, `calibrated.csv` (or .jsonl, .parquet).
        apply: A saved calibrator to apply to the sources, which then need no labels.
        task: `steps`, `score` or `pairwise`, where a table's columns do not tell.
        method: For score judges, as in `conformal`. Otherwise `temperature`, `platt` (the default) or `isotonic`.
        alpha: For score judges, as in `conformal`; by default 0.1.
        mondrian: As in `conformal`, like `group_feature`, `logprobs`, `label`, `prediction`, `group`, `id` and `scale`.
        error_rate: The share of accepted step or pairwise verdicts that may be wrong; by default 0.1.
        guarantee: The probability with which that holds; by default 0.95.
        seed: The seed of the splits.
        columns: As in `score`, like `labels`, `probabilities` and `confidence_of`.

    Returns:
        The path written, with the calibrator's settings and held-out figures; or with `apply`, counts of the rows.
    """
    opened = open_sources(sources)
    if apply is not None:
        settings = {"method": method, "alpha": alpha, "mondrian": mondrian, "error_rate": error_rate}
        _refuse("with --apply: a calibrator's settings are fixed when it is made", **settings, guarantee=guarantee)
        calibrator = load_calibrator(apply)
        applied = calibrator.apply(
            *opened,
            logprobs=logprobs,
            prediction=prediction,
            group=group,
            id=id,
            columns=columns,
            probabilities=probabilities,
            confidence_of=confidence_of,
        )
        return {"task": calibrator.task, **write_applied(applied, Path(out or "calibrated.csv").expanduser())}

    path = Path(out or "calibrator.json").expanduser()
    check_replaceable(path)
    if ((logprobs or prediction) and task is None) or _is_score_judge(opened, task, columns):
        _refuse("for a score judge, whose intervals take --alpha", error_rate=error_rate, guarantee=guarantee)
        options = _given(method=method, alpha=alpha, mondrian=mondrian)
        predictor = ConformalPredictor(**options, group_feature=group_feature, seed=seed)
        where = ScoreColumns.of(
            logprobs, label=label, prediction=prediction, group=group, id=id, scale=scale, renames=columns or {}
        )
        panel = read_panel(opened, where)
        intervals, summary = train_scores(panel, predictor)
        calibrator = Calibrator("score", summary | {"provenance": panel.provenance}, intervals)
    else:
        _refuse("for a step or pairwise judge, which takes --error-rate", alpha=alpha, mondrian=mondrian, group=group)
        promise = Promise(**_given(error_rate=error_rate, guarantee=guarantee))
        renames = _given(label=label, id=id) | dict(columns or {})
        reading = _given(columns=renames, labels=labels, probabilities=probabilities, confidence_of=confidence_of)
        judged = read_verdicts(opened, task, reading)
        verdicts, summary = train_verdicts(judged, method or DEFAULT_RECALIBRATION, promise, seed)
        calibrator = Calibrator(judged.task, summary | {"provenance": judged.provenance}, verdicts)
    for warning in summary["warnings"]:
        log.warning("%s", warning)
    calibrator.save(path)
    return {"task": calibrator.task, "path": str(path), **calibrator.summary}
