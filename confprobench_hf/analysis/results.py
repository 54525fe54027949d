"""A judge's predictions to the results JSON."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from confprobench_hf.analysis import breakdowns, steps
from confprobench_hf.analysis.cautions import cautions, near_chance
from confprobench_hf.analysis.measuring import ANALYSES, Measured, as_json, measure, measure_with_parts, problem_codes
from confprobench_hf.analysis.views import Analysis, View, holds, judgments, texts
from confprobench_hf.errors import InputError
from confprobench_hf.schema import ORIGINAL, REPEAT, STATUSES
from confprobench_hf.scoring.arrays import DECIMALS
from confprobench_hf.scoring.bootstrap import DRAWS, LEVEL, check_resampling
from confprobench_hf.scoring.calibration import calibrated_eces
from confprobench_hf.scoring.parameters import Parameters
from confprobench_hf.scoring.sensitivity import DELTA_P
from confprobench_hf.store.judged import Judged

FORMAT_VERSION = 1
_MOST_REASONS = 10
_NOISE = ("crs", "ccr", "accm", "sccr", "mean_change", "flip_rate")


def analyse(
    judged: Judged,
    *,
    group_by: Sequence[str] = (),
    parameters: Mapping[str, float] | None = None,
    draws: int = DRAWS,
    seed: int = 0,
) -> dict[str, Any]:
    """Every figure of the task with its interval, its baselines, its breakdowns and what to beware of."""
    check_resampling(draws, seed)
    constants, analysis = Parameters.of(parameters), ANALYSES[judged.task]
    frame = judged.predictions.reset_index(drop=True)
    columns, too_fine = breakdowns.columns_to_group(frame, group_by)
    views = analysis.views(frame, constants)
    metrics, groups = _metrics(frame, analysis, views, columns, draws, seed)
    by_family = _by_family(frame, views, draws, seed)
    del views  # The baselines need as much room for their own.
    results = {
        "format": "confprobench results",
        "format_version": FORMAT_VERSION,
        "task": judged.task,
        "provenance": {"source_version": None, "seed": None, "rewriter": None} | judged.provenance,
        "partial": judged.unfinished > 0,
        "unfinished": judged.unfinished,
        "parameters": asdict(constants) | {"decimals": DECIMALS, "level": LEVEL, "draws": draws, "seed": seed},
        "counts": count_statuses(frame),
        "failures": _failures(frame),
        "sample": _sample(frame, analysis),
        "metrics": metrics,
        "near_chance": near_chance(analysis, metrics),
        "baselines": baselines(frame, analysis, constants)
        | {
            "calibrated": _calibrated(frame, analysis, constants, seed),
            "noise_floor": _noise_floor(frame, judged.repeats, analysis, constants, draws, seed),
        },
        "breakdowns": groups,
        "by_family": by_family,
    }
    if judged.task == "score":
        results |= _conformal(judged)
    return results | {"warnings": cautions(results, analysis, too_fine)}


def count_statuses(frame: pd.DataFrame) -> dict[str, int]:
    counts = frame["status"].value_counts()
    return {status: int(counts.get(status, 0)) for status in STATUSES}


def baselines(frame: pd.DataFrame, analysis: Analysis, parameters: Parameters) -> dict[str, Any]:
    """What no judge at all gets on the rows that the judge answered."""
    tables = analysis.baselines(frame)
    sheets = {name: analysis.views(each, parameters) for name, (each, _) in tables.items()}
    measured = measure(sheets, np.zeros(len(frame), dtype=np.intp))
    return {name: as_json(measured[name], shown) for name, (_, shown) in tables.items()}


def _without_types(measured: Mapping[str, Measured]) -> dict[str, Any]:
    return as_json(measured, [name for name in measured if not name.startswith(DELTA_P)])


def _metrics(
    frame: pd.DataFrame, analysis: Analysis, views: list[View], columns: list[str], draws: int, seed: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    shown: dict[str, Sequence[str] | None] = dict.fromkeys(("config", "perturbation"))
    if analysis is steps.STEPS:
        shown["error_type"] = steps.BY_ERROR_TYPE

    def split(column: str) -> Iterator[breakdowns.Part]:
        if column not in shown:
            return breakdowns.by_group(views, *breakdowns.groups(frame, column))
        if column == "error_type":
            return breakdowns.by_group(views, *steps.error_types(frame))
        return breakdowns.by_variant(views, frame, column)

    parts = (((column, name), part) for column in dict.fromkeys([*shown, *columns]) for name, part in split(column))
    measured = measure_with_parts(views, parts, problem_codes(frame), draws, seed)

    groups: dict[str, Any] = {}
    for column, name in filter(None, measured):
        figures = measured[column, name]
        if column == "error_type" and DELTA_P + name in measured[None]:
            figures["delta_p"] = Measured(measured[None][DELTA_P + name].figure, figures["mean_p_wrong"].failed)
        groups.setdefault(column, {})[name] = as_json(figures, shown.get(column, analysis.in_groups))
    return _without_types(measured[None]), groups


def _failures(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """The commonest causes of rows that are not `ok`."""
    failed = frame.filter(["status", "reason"])[~holds(frame, "status", "ok")]
    causes = pd.DataFrame({"status": failed["status"], "reason": texts(failed, "reason").astype(object).fillna("")})
    counts = causes.groupby(["status", "reason"]).size().sort_values(ascending=False, kind="stable")
    return [
        {"status": status, "reason": reason or None, "rows": int(rows)}
        for (status, reason), rows in counts.head(_MOST_REASONS).items()
    ]


def _sample(frame: pd.DataFrame, analysis: Analysis) -> dict[str, Any]:
    judged = judgments(frame, analysis.keys)
    original = judged["original"].to_numpy()
    return {
        "rows": len(frame),
        "problems": len(np.unique(problem_codes(frame))),
        "ids": judged["id"].nunique(),
        "originals": int(original.sum()),
        "unlabelled": int(texts(frame, analysis.truth)[original].isna().sum()),
        "variants": int((~original).sum()),
        "without_original": int((~judged["item"][~original].isin(judged["item"][original])).sum()),
    }


def _calibrated(frame: pd.DataFrame, analysis: Analysis, parameters: Parameters, seed: int) -> dict[str, Any] | None:
    """The mean ECE of a perfectly calibrated judge at this size, and the range that holds 95% of them."""
    confidence, _ = analysis.outcomes(frame, parameters)
    if not confidence.size:
        return None
    eces = calibrated_eces(confidence, parameters.bins, seed)
    low, high = np.quantile(eces, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()
    return {"ece": {"value": float(eces.mean()), "low": low, "high": high, "n": confidence.size}}


def _noise_floor(
    frame: pd.DataFrame, repeats: pd.DataFrame | None, analysis: Analysis, parameters: Parameters, draws: int, seed: int
) -> dict[str, Any] | None:
    """The robustness figures between two judgings of the same input."""
    if repeats is None or repeats.empty:
        return None
    twice = pd.concat([frame[holds(frame, "config", ORIGINAL)], repeats.assign(config=REPEAT)], ignore_index=True)
    views = [view for view in analysis.views(twice, parameters) if "variant" in view.rows]
    return as_json(measure({None: views}, problem_codes(twice), draws, seed)[None], _NOISE)


def _by_family(frame: pd.DataFrame, views: list[View], draws: int, seed: int) -> dict[str, Any] | None:
    """Problems of one family are alike, so these intervals say what other families might give."""
    families = texts(frame, "family").nunique()
    if families < 2:
        return None
    measured = measure({None: views}, problem_codes(frame, "family"), draws, seed)[None]
    return {"families": families, "metrics": _without_types(measured)}


def _conformal(judged: Judged) -> dict[str, Any]:
    if not texts(judged.predictions, "score").notna().any():
        return {"conformal": None, "conformal_reason": "no row has a human rating"}
    # Imported here, so that the other tasks do not wait for it.
    from confprobench_hf.analysis.intervals import analyse_run

    try:
        return {"conformal": analyse_run(judged)}
    except InputError as error:
        return {"conformal": None, "conformal_reason": str(error).rstrip(".")}
