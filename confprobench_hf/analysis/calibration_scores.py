"""The calibrator of a score judge: an interval for each new judgment."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from confprobench_hf.analysis import intervals_notes as notes
from confprobench_hf.analysis.intervals_joining import NO_GROUP, Panel, join
from confprobench_hf.analysis.intervals_reading import (
    JudgeTable,
    Judgments,
    ScoreColumns,
    find,
    no_column,
    open_table,
    read_judge,
)
from confprobench_hf.conformal import protocol, saving
from confprobench_hf.conformal.predictor import ConformalPredictor
from confprobench_hf.conformal.ratings import are_whole, nearest_score
from confprobench_hf.errors import InputError

log = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.2
_SPLITS = 10
_FEWEST_PROBLEMS = 3


@dataclass(frozen=True, eq=False)
class ScoreRule:
    """What a score judge's calibrator holds."""

    predictor: ConformalPredictor
    judges: list[dict[str, Any]]
    """For each judge, in order: its `name`, its `evidence`, and the `columns` that it was read from."""
    groups: list[str] | None
    """The groups that had labelled rows, if the intervals depend on the group."""

    def to_json(self) -> dict[str, Any]:
        return {"judges": self.judges, "groups": self.groups, "predictor": saving.to_json(self.predictor)}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> ScoreRule:
        judges = [
            {"name": judge["name"], "evidence": judge["evidence"], "columns": dict(judge["columns"])}
            for judge in saved["judges"]
        ]
        return cls(saving.from_json(saved["predictor"]), judges, saved["groups"])

    def apply(self, sources: list[Judgments], columns: ScoreColumns) -> pd.DataFrame:
        panel, fitted = self._read(sources, columns), self.predictor.require_fitted()
        groups = None if self.groups is None else self._groups(panel)
        raw = self.predictor.predict(panel.logprobs, groups)
        intervals = raw.inward() if fitted.whole else raw
        reasons = {"nothing from the judge": ~panel.usable}
        if groups is not None:
            reasons["unseen group"] = ~np.isin(groups, self.groups or [])
        reasons["too few labelled rows"] = self.predictor.unguarded(len(panel), groups)
        full = np.any(list(reasons.values()), axis=0)
        note = np.select([*reasons.values(), np.isnan(intervals.lower)], [*reasons, "empty interval"], "")
        table = panel.judges[0].table
        identity = {
            "id": panel.first("ids"),
            "config": table.text("config")[panel.places[0]] if "config" in table else None,
            "group": groups,
        }
        return pd.DataFrame(
            {
                **{name: values for name, values in identity.items() if values is not None},
                "prediction": panel.scores,
                "lower": np.where(full, 1, intervals.lower),
                "upper": np.where(full, fitted.scale, intervals.upper),
                "note": note,
            }
        )

    def _read(self, sources: list[Judgments], columns: ScoreColumns) -> Panel:
        names = [judge["name"] for judge in self.judges]
        if len(sources) != len(names):
            raise InputError(
                f"This calibrator takes {len(names)} table(s), and got {len(sources)}. "
                f"Give one for each of its judges, in this order: {', '.join(names)}."
            )
        judges = [self._read_one(*pair, columns) for pair in zip(sources, self.judges, strict=True)]
        given = [judge.name for judge in judges]
        if given != names and sorted(given) == sorted(names):
            raise InputError(f"The judges are in another order than the calibrator's. Give: {', '.join(names)}.")
        for attribute in ("group", "id"):
            if (name := getattr(columns, attribute)) and not any(getattr(j.columns, attribute) for j in judges):
                raise no_column(judges[0].table, name, f"--{attribute}")
        panel = join(judges, columns.id)
        for judge in judges:
            for note in notes.reading_notes(judge):
                log.warning("%s", note)
            if unmatched := len(judge.table) - len(panel):
                log.warning("%s: left out %d rows whose id is not in every file.", judge.name, unmatched)
        return panel

    def _read_one(self, source: Judgments, judge: dict[str, Any], asked: ScoreColumns) -> JudgeTable:
        """A column is the one asked for, or else the one that the calibrator was made from, or else our own."""
        table, remembered = open_table(source, asked), {}
        for name, earlier in judge["columns"].items():
            wanted = earlier if isinstance(earlier, list) else [earlier]
            if earlier and not getattr(asked, name) and all(find(table, column) for column in wanted):
                remembered[name] = earlier
        columns = replace(asked, **remembered, scale=self.predictor.require_fitted().scale)
        return read_judge(source, table, columns, judge["evidence"])

    def _groups(self, panel: Panel) -> np.ndarray:
        groups = panel.first("groups")
        if groups is None:
            name = next(filter(None, (judge["columns"]["group"] for judge in self.judges)), "group")
            raise no_column(panel.judges[0].table, name, "--group: this calibrator's intervals depend on the group")
        return np.where(pd.isna(groups), NO_GROUP, groups).astype(str)


def _held_out(predictor: ConformalPredictor, rows: protocol.Rows, names: list[str]) -> dict[str, Any]:
    trials = protocol.repeat(predictor, rows, _SPLITS, HELD_OUT_SHARE)
    blind = protocol.no_judge(predictor, rows, _SPLITS, HELD_OUT_SHARE)

    def figures(chosen: np.ndarray) -> dict[str, Any]:
        judged, alone = ({name: t.mean(name, chosen) for name in ("coverage", "width")} for t in (trials, blind))
        return {"rows": int(chosen.sum()), **judged, "no_judge": alone}

    scores = nearest_score(rows.ratings)
    return {
        **figures(np.ones(len(scores), dtype=bool)),
        "groups": {name: figures(np.asarray(rows.groups == code)) for code, name in enumerate(names)},
        "by_score": {str(score): figures(scores == score) for score in np.unique(scores)},
    }


def _shortfall_notes(trained: ConformalPredictor, groups: np.ndarray | None) -> Iterator[str]:
    for stratum, (has, needs) in trained.shortfalls(groups).items():
        yield notes.shortfall_note(trained, stratum, has, needs, test_share=0)


def train_scores(everything: Panel, predictor: ConformalPredictor) -> tuple[ScoreRule, dict[str, Any]]:
    """Fit and calibrate on all labelled rows, and measure the same recipe with a fifth of the problems held out."""
    panel = everything.take(~np.isnan(everything.ratings))
    rows, (names, _) = panel.rows, panel.groups
    problems = len(np.unique(rows.problems))
    if problems < _FEWEST_PROBLEMS:
        raise InputError(
            f"{panel.provenance['name']} has {problems} problem(s) with both a human rating and an answer from the "
            f"judge. A calibrator needs {_FEWEST_PROBLEMS}, and a useful one some hundreds."
        )
    by_group = rows.groups is not None and (predictor.uses_groups or predictor.mondrian in ("group", "difficulty"))
    named = replace(rows, groups=np.array(names)[rows.groups] if by_group else None)
    fit, calibration, _ = protocol.split(rows.problems, predictor.seed, test_share=0)
    trained = protocol.train(predictor, named.take(fit), named.take(calibration))
    judges = [
        {
            "name": judge.name,
            "evidence": judge.evidence,
            "columns": {name: getattr(judge.columns, name) for name in ("logprobs", "prediction", "group", "id")},
        }
        for judge in panel.judges
    ]
    summary = {
        "method": predictor.method,
        "alpha": predictor.alpha,
        "mondrian": predictor.mondrian,
        "scale": panel.scale,
        "whole_ratings": are_whole(rows.ratings),
        "rows": len(rows.ratings),
        "problems": problems,
        "counts": everything.counts,
        "held_out": _held_out(predictor, rows, names),
        "warnings": [
            *notes.input_notes(everything),
            *_shortfall_notes(trained, named.groups),
            *notes.few_problems_notes(rows, predictor, test_share=0),
        ],
    }
    return ScoreRule(trained, judges, None if named.groups is None else np.unique(named.groups).tolist()), summary
