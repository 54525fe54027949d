"""The results for a score judge: intervals, point figures, RSG and advice, overall and by group."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from confprobench_hf.analysis import intervals_notes as notes
from confprobench_hf.analysis.intervals_advice import advise
from confprobench_hf.analysis.intervals_joining import Panel, read_panel
from confprobench_hf.analysis.intervals_reading import ScoreColumns
from confprobench_hf.conformal import gap, points, protocol
from confprobench_hf.conformal.methods import METHODS
from confprobench_hf.conformal.predictor import ConformalPredictor, members
from confprobench_hf.conformal.ratings import are_whole, nearest_score
from confprobench_hf.store.judged import Judged

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
DEFAULT_SEEDS = 10
_FEWEST_GROUPS_TO_RANK = 3


@dataclass(frozen=True, eq=False)
class _Study:
    """Labelled items, and what the method and the no-judge baseline did on them."""

    panel: Panel
    predictor: ConformalPredictor
    trials: protocol.Trials
    blind: protocol.Trials
    scores: np.ndarray
    whole: bool

    def summary(self, rows: np.ndarray, group: int | None = None) -> dict[str, Any]:
        trials, scale, scores, ratings = self.trials, self.panel.scale, self.scores[rows], self.panel.ratings[rows]
        has_raw = METHODS[self.predictor.method].has_raw
        agreement, width = points.point_figures(scores, ratings), trials.mean("width", rows)
        width_raw = trials.mean("width_raw", rows) if has_raw or not self.whole else None
        figures: dict[str, Any] = {
            "rows": int(self.panel.usable[rows].sum()),
            "rows_scored": int((~np.isnan(scores)).sum()),
            "coverage": trials.mean("coverage", rows),
            "width": width,
            "width_raw": width_raw,
            "coverage_outward": trials.mean("coverage_outward", rows) if has_raw and self.whole else None,
            "width_outward": trials.mean("width_outward", rows) if has_raw and self.whole else None,
            "rsg": gap.gap_or_none(agreement["pearson"], width, scale),
            "rsg_raw": gap.gap_or_none(agreement["pearson"], width_raw, scale),
            **agreement,
            "undefined": points.why_undefined(scores, ratings),
            "no_judge": {name: self.blind.mean(name, rows) for name in ("coverage", "width")},
        }
        items = gap.Items(scores, ratings, self.panel.problems[rows], trials.tests[rows], trials.totals["width"][rows])
        ranges = gap.bootstrap(items, scale, gap.refit_spread(trials.split_widths(group)), self.predictor.seed)
        for name in ("width", "pearson", "spearman", "rsg"):
            figures[f"{name}_interval"] = None if figures[name] is None else ranges.get(name)
        figures["advice"], figures["advice_reason"] = advise(figures, scale, self.predictor.alpha)
        if group is not None and group in trials.levels:
            figures["difficulty"] = trials.levels[group].most_common(1)[0][0]
        return figures

    def overall_and_groups(self) -> dict[str, Any]:
        names, codes = self.panel.groups
        parts = [] if codes is None else members(codes, len(names))
        groups = {names[code]: self.summary(rows, code) for code, rows in enumerate(parts)}
        return {**self.summary(np.arange(len(self.panel))), "groups": groups}

    def breakdown(self, keys: np.ndarray, values: range) -> dict[str, dict[str, Any]]:
        errors, parts = self.scores - self.panel.ratings, {str(value): keys == value for value in values}
        return {
            name: {
                "rows": int(rows.sum()),
                "coverage": self.trials.mean("coverage", rows),
                "width": self.trials.mean("width", rows),
                "bias": points.mean_of(errors[rows & ~np.isnan(errors)]),
            }
            for name, rows in parts.items()
        }

    def shortfall_notes(self, seeds: int) -> Iterator[str]:
        names = self.panel.groups[0]
        for key, short in self.trials.shortfalls.items():
            stratum = names[int(key)] if self.predictor.mondrian == "group" else key
            note = notes.shortfall_note(self.predictor, stratum, short.rows, short.needed, protocol.TEST_SHARE)
            yield note if short.splits == seeds else f"{note} This happened on {short.splits} of {seeds} splits."


def _agreement(judges: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """For each pair of judges, the rank correlation of their widths over the groups."""
    pairs = []
    for first, second in combinations(judges, 2):
        groups = zip(judges[first]["groups"].values(), judges[second]["groups"].values(), strict=True)
        widths = np.array([(a["width"], b["width"]) for a, b in groups if a["width"] is not None])
        enough = len(widths) >= _FEWEST_GROUPS_TO_RANK
        spearman = points.spearman(widths[:, 0], widths[:, 1]) if enough else None
        pairs.append({"judges": [first, second], "spearman": spearman, "groups": len(widths)})
    return pairs


def _each_alone(study: _Study, rows: protocol.Rows, seeds: int) -> dict[str, dict[str, Any]]:
    """Each of several fused judges, on the same items and splits."""
    panel, alone = study.panel, {}
    for index, (judge, place) in enumerate(zip(panel.judges, panel.places, strict=True)):
        trials = protocol.repeat(study.predictor, replace(rows, logprobs=rows.logprobs[:, [index]]), seeds)
        own = replace(study, trials=trials.among(panel.usable), scores=judge.scores[place])
        alone[judge.name] = own.overall_and_groups()
    return alone


def analyse(everything: Panel, predictor: ConformalPredictor, seeds: int = DEFAULT_SEEDS) -> dict[str, Any]:
    """Measure an unfitted predictor on `seeds` splits. With too little to measure, figures are None."""
    panel = everything.take(~np.isnan(everything.ratings))
    rows, scale = panel.rows, panel.scale
    trials, blind = (run(predictor, rows, seeds).among(panel.usable) for run in (protocol.repeat, protocol.no_judge))
    study = _Study(panel, predictor, trials, blind, panel.scores, are_whole(rows.ratings))
    judges = _each_alone(study, rows, seeds) if len(panel.judges) > 1 else {}
    warnings = [
        *notes.input_notes(everything),
        *study.shortfall_notes(seeds),
        *notes.few_problems_notes(rows, predictor, protocol.TEST_SHARE),
        *notes.small_group_notes(panel, predictor),
    ]
    for warning in warnings:
        log.warning("%s", warning)
    return {
        "format_version": FORMAT_VERSION,
        "task": "score",
        "method": predictor.method,
        "alpha": predictor.alpha,
        "seeds": seeds,
        "seed": predictor.seed,
        "scale": scale,
        "mondrian": predictor.mondrian,
        "group_feature": predictor.uses_groups and rows.groups is not None,
        "whole_ratings": study.whole,
        **study.overall_and_groups(),
        "by_score": study.breakdown(nearest_score(panel.ratings), range(1, scale + 1)),
        "by_error": study.breakdown(np.floor(np.abs(panel.scores - panel.ratings) + 0.5), range(scale)),
        "overconfidence": points.overconfidence(panel.scores, panel.ratings, panel.confidence),
        "confusion": points.confusion(panel.scores, panel.ratings, scale),
        "judges": judges,
        "judge_agreement": _agreement(judges),
        "counts": everything.counts,
        "input": notes.input_counts(everything),
        "warnings": warnings,
        "partial": any(judge.unfinished for judge in panel.judges),
        "provenance": panel.provenance,
    }


def analyse_run(judged: Judged) -> dict[str, Any]:
    """The results of `confprobench conformal` with its defaults."""
    return analyse(read_panel([judged], ScoreColumns()), ConformalPredictor(break_ties=True))
