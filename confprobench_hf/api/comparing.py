"""`confprobench compare`."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from confprobench_hf.analysis import comparison
from confprobench_hf.analysis.alignment import Contents
from confprobench_hf.api.scoring import load
from confprobench_hf.errors import InputError
from confprobench_hf.report import comparison_tables
from confprobench_hf.report import export as exporting
from confprobench_hf.schema import Problem
from confprobench_hf.scoring.bootstrap import DRAWS
from confprobench_hf.store import Judged, RunFolder

Predictions: TypeAlias = str | Path | pd.DataFrame


def compare(
    sources: Sequence[Predictions],
    *,
    common: bool = False,
    rank_by: str | None = None,
    parameters: Mapping[str, float] | None = None,
    draws: int = DRAWS,
    seed: int = 0,
    export: str | Path | None = None,
    formats: str | Sequence[str] | None = None,
    **reading: Any,
) -> dict[str, Any]:
    """Rank judges of the same data, and test each gap with a paired bootstrap by problem.

    Args:
        sources: run folders, or files or DataFrames of predictions.
        common: compare judges of different data on the rows that they share, instead of refusing them.
        rank_by: the figure that orders the leaderboard. By default it is the mean of CRS, CSS and CCS, accuracy
            (pairwise) or Pearson's r (score).
        parameters: constants of CRS and CCS to change, such as `{"bins": 15}`.
        draws: how many bootstrap resamples to take.
        seed: the seed of the resamples.
        export: a folder that gets the leaderboard and every gap as files.
        formats: which of `md`, `csv` and `tex` to export, as a list or with commas. None takes all.
        reading: `task`, `columns`, `labels`, `probabilities` and `confidence_of`, as in `score`, for every table.
    """
    sources = [sources] if isinstance(sources, Predictions) else list(sources)
    if not sources:
        raise InputError("There is nothing to compare. Give run folders, or tables of predictions.")
    kinds = exporting.choose_formats(export, formats, exporting.TABLE_FORMATS)
    judges = [load(source, **reading) for source in sources]
    runs = {each.provenance.get("data_hash"): source for source, each in zip(sources, judges, strict=True)}
    runs.pop(None, None)
    results = comparison.compare(
        dict(zip(_names(sources, judges), judges, strict=True)),
        common=common,
        contents=[_contents(run) for run in runs.values()] if common and len(runs) > 1 else (),
        rank_by=rank_by,
        parameters=parameters,
        draws=draws,
        seed=seed,
    )
    if export is not None:
        exporting.export(Path(export).expanduser(), "compare", kinds, comparison_tables.tables(results, full=True))
    return results


def _names(sources: Sequence[Predictions], judges: Sequence[Judged]) -> list[str]:
    """Each judge's own name, with as little of its path as tells it from a namesake."""
    own = [str(judged.provenance["name"]) for judged in judges]
    paths = [None if isinstance(source, pd.DataFrame) else Path(source) for source in sources]
    names = own
    for hints in ([path and path.name for path in paths], paths, range(1, len(own) + 1)):
        uses = Counter(names)
        names = [
            name if uses[name] == 1 else f"{base} ({hint})" for name, base, hint in zip(names, own, hints, strict=True)
        ]
    return names


def _contents(run: Predictions) -> Contents:
    """Two datasets can give one id to different problems, or perturb one problem differently."""
    from confprobench_hf.runner.launch import open_dataset

    dataset = open_dataset(RunFolder.open(run))
    return {
        (entry.id, config): _fingerprint(problem)
        for entry in dataset.index()
        for config, problem in dataset.variants(entry.id).items()
    }


def _fingerprint(problem: Problem) -> str:
    images = [hashlib.sha256(image.read()).hexdigest() for image in problem.images]
    return hashlib.sha256(json.dumps([problem.question, problem.answer, problem.texts, images]).encode()).hexdigest()
