"""The `conformal` command."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from confprobench_hf.analysis.intervals import DEFAULT_SEEDS, analyse
from confprobench_hf.analysis.intervals_joining import read_panel
from confprobench_hf.analysis.intervals_reading import Judgments, ScoreColumns
from confprobench_hf.conformal import ConformalPredictor
from confprobench_hf.conformal.methods import DEFAULT
from confprobench_hf.errors import InputError


def open_sources(sources: Iterable[Any]) -> list[Judgments]:
    """Runs are loaded, and tables are left for their reader. A list among the sources stands for its items."""
    opened: list[Judgments] = []
    for source in sources:
        if isinstance(source, list | tuple):
            opened += open_sources(source)
        elif isinstance(source, str | Path) and Path(source).is_dir():
            from confprobench_hf.api.runs import load_run  # Tables need none of the runner's imports.

            opened.append(load_run(source))
        else:
            opened.append(source)
    return opened


def conformal(
    *sources: str | Path | pd.DataFrame,
    logprobs: str | Sequence[str] | None = None,
    label: str | None = None,
    prediction: str | None = None,
    group: str | None = None,
    id: str | None = None,
    method: str = DEFAULT,
    alpha: float = 0.1,
    seeds: int = DEFAULT_SEEDS,
    seed: int = 0,
    mondrian: str | None = None,
    group_feature: bool = True,
    scale: int | None = None,
    columns: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Measure conformal intervals, point figures and RSG for a score judge, overall and by group.

    Args:
        sources: A run folder or a table. Several are joined on `id`, and their judges fused.
        logprobs: The columns with the log-probabilities of the scores 1..K, as a list or with commas between them.
            By default `logprob_1`..`logprob_K`, or the one family of columns with names like those.
        label: The column of human ratings; by default `score`.
        prediction: The column of the judge's scores; by default `prediction`, or else the likeliest score.
        group: The column to report by; by default `group`, if there is one.
        id: The column that identifies an item; by default `id`.
        method: `ordinal`, `split`, `cqr`, `cqr_asymmetric`, `chr`, `r2ccp` or `ordinal_aps`.
        alpha: The share of human ratings that the intervals may miss.
        seeds: How many random splits to average over.
        seed: The seed of the first split.
        mondrian: Calibrate apart for each `group`, each `difficulty` or each true `label`.
        group_feature: Whether the `ordinal` method may use the group as a feature.
        scale: K, for a table without log-probabilities; by default the highest score seen.
        columns: Other names for our columns, as `{ours: theirs}`.

    Returns:
        The results, as plain JSON values. docs/score-judges.md lists the keys.
    """
    predictor = ConformalPredictor(method, alpha, mondrian, group_feature, break_ties=True, seed=seed)
    where = ScoreColumns.of(
        logprobs, label=label, prediction=prediction, group=group, id=id, scale=scale, renames=columns or {}
    )
    panel = read_panel(open_sources(sources), where)
    if pd.isna(panel.ratings).all():
        raise InputError(f"{panel.provenance['name']} has no human rating. Name a column of ratings with --label.")
    return analyse(panel, predictor, seeds)
