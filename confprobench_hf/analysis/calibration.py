"""A calibrator: what was learnt from labelled judgments, in a file that applies it to new ones."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from confprobench_hf.analysis.calibration_scores import ScoreRule
from confprobench_hf.analysis.calibration_verdicts import VerdictRule
from confprobench_hf.analysis.intervals_reading import Judgments, ScoreColumns
from confprobench_hf.analysis.reading import read_predictions
from confprobench_hf.errors import InputError
from confprobench_hf.files import read_versioned, write_json
from confprobench_hf.store.judged import Judged
from confprobench_hf.version import __version__

log = logging.getLogger(__name__)

FORMAT = "confprobench calibrator"
FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Calibrator:
    """Made by `confprobench calibrate`, and opened with `load_calibrator`."""

    task: str
    summary: dict[str, Any]
    """Its settings, the judge's `provenance`, and the figures measured on `held_out` problems."""
    _rule: ScoreRule | VerdictRule

    def apply(
        self,
        *sources: Judgments,
        logprobs: str | Sequence[str] | None = None,
        prediction: str | None = None,
        group: str | None = None,
        id: str | None = None,
        columns: Mapping[str, str] | None = None,
        probabilities: str | None = None,
        confidence_of: str | None = None,
    ) -> pd.DataFrame:
        """Calibrate new judgments, which need no labels. The result has their rows, in their order.

        A score judge's rows get `lower` and `upper`. A step or pairwise judge's get calibrated probabilities,
        `verdict`, `confidence` and `accepted`. `note` says why a row got the full scale or no verdict.

        Args:
            sources: A file or a DataFrame; for fused judges, one for each, in the calibrator's order.
            logprobs: A score table's columns of log-probabilities, if they are not the ones it was made from.
            prediction: The same, for the judge's scores.
            group: The same, for the groups.
            id: The same, for the ids.
            columns: Other names for our columns, as `{ours: theirs}`.
            probabilities: `fraction` or `percent`, for step and pairwise tables.
            confidence_of: Whether a step table's `confidence` is in its `verdict`, or in the step being `correct`.
        """
        self._check_runs(sources)
        if isinstance(self._rule, ScoreRule):
            where = ScoreColumns.of(logprobs, prediction=prediction, group=group, id=id, renames=columns or {})
            applied = self._rule.apply(list(sources), where)
        else:
            renames = {**({"id": id} if id else {}), **(columns or {})}
            reading = {"columns": renames, "probabilities": probabilities, "confidence_of": confidence_of}
            applied = self._rule.apply(read_verdicts(sources, self.task, reading))
        for note, rows in applied["note"][applied["note"] != ""].value_counts().items():
            log.warning("%d of %d rows are marked %r.", rows, len(applied), note)
        return applied

    def _check_runs(self, sources: Sequence[Judgments]) -> None:
        provenance = self.summary["provenance"]
        for source, made_for in zip(sources, provenance.get("judges", [provenance]), strict=False):
            if not isinstance(source, Judged):
                continue
            if source.task != self.task:
                raise InputError(f"This calibrator is for the {self.task} task, and the run is of {source.task}.")
            for key in ("model", "revision", "confidence"):
                then, now = made_for.get(key), source.provenance.get(key)
                if then and now and then != now:
                    log.warning(
                        "The calibrator's %s is %s and the run's is %s: its guarantee does not hold.", key, then, now
                    )

    def save(self, path: str | Path) -> None:
        """Write the calibrator as JSON. An earlier calibrator at `path` is replaced, and any other file is refused."""
        path = Path(path).expanduser()
        check_replaceable(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        header = {"format": FORMAT, "format_version": FORMAT_VERSION, "package_version": __version__}
        write_json(path, header | {"task": self.task, "summary": self.summary, "rule": self._rule.to_json()})


def check_replaceable(path: Path) -> None:
    if path.exists():
        try:
            read_versioned(path, FORMAT, FORMAT_VERSION)
        except InputError:
            raise InputError(
                f"{path} exists, and is not a calibrator that can be replaced. Choose another --out."
            ) from None


def read_verdicts(sources: Sequence[Judgments], task: str | None, reading: Mapping[str, Any]) -> Judged:
    if len(sources) != 1:
        raise InputError(f"A step or pairwise calibrator takes one run or table, and got {len(sources)}.")
    return sources[0] if isinstance(sources[0], Judged) else read_predictions(sources[0], task=task, **reading)


def load_calibrator(path: str | Path) -> Calibrator:
    """Open a calibrator that `confprobench calibrate` saved."""
    saved = read_versioned(Path(path).expanduser(), FORMAT, FORMAT_VERSION)
    try:
        task, rule = saved["task"], saved["rule"]
        summary = {**saved["summary"], "provenance": dict(saved["summary"]["provenance"])}
        return Calibrator(
            task, summary, ScoreRule.from_json(rule) if task == "score" else VerdictRule.from_json(rule, task)
        )
    except (KeyError, TypeError, IndexError, ValueError) as error:
        raise InputError(f"{path} is a damaged calibrator ({error!r}). Restore it, or make it again.") from None
