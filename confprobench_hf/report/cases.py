"""Choosing the worst cases, and saying in words what happened in each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from confprobench_hf.analysis.views import holds, texts
from confprobench_hf.report.outcomes import Outcomes
from confprobench_hf.report.table import Table
from confprobench_hf.scoring.arrays import rounded

_MISTAKES = 5
_SWINGS = 6
_FAILURES = 3


@dataclass(frozen=True, kw_only=True)
class Case:
    id: str
    config: str
    """For a swing, the variant's."""
    step: int | None
    swapped: bool
    place: str
    """Which part of the row was judged, in words."""
    facts: Mapping[str, str]
    is_swing: bool = False


@dataclass(frozen=True)
class Cases:
    name: str
    title: str
    note: str
    cases: tuple[Case, ...]

    def table(self) -> Table:
        rows = tuple((", ".join(filter(None, (case.id, case.place))), *case.facts.values()) for case in self.cases)
        return Table(self.name, self.title, ("Row", *self.cases[0].facts), rows, self.note)


def worst(outcomes: Outcomes) -> list[Cases]:
    """No row comes twice in one list, so that a single bad problem cannot fill it."""
    is_score = outcomes.task == "score"
    moved = {"steps": "the probability that a step is right", "pairwise": "the probability that A is better"}
    lists = [
        Cases(
            "mistakes",
            "The most confident mistakes",
            ("Ordered by the size of the error times the judge's confidence. " if is_score else "")
            + "A confident disagreement can also be a wrong label.",
            tuple(_mistakes(outcomes)),
        ),
        Cases(
            "swings",
            "The largest swings",
            f"For each config, the largest changes in {moved.get(outcomes.task, 'the score, then in the confidence')}.",
            tuple(_swings(outcomes)),
        ),
    ]
    if outcomes.is_run:
        note = "One for each of the commonest causes."
        lists.append(Cases("failed", "Replies that could not be used", note, _failures(outcomes)))
    return [each for each in lists if each.cases]


def _mistakes(outcomes: Outcomes) -> Iterator[Case]:
    rows = outcomes.labelled
    if outcomes.task == "score":
        error = (rows["verdict"] - rows["human"]).abs()
        error = error.where(rounded(error.to_numpy()) > 0.5, 0)
    else:
        error = (rows["verdict"].astype(float) != rows["label"]).astype(float)
    wrong = rows.assign(size=error * rows["confidence"].fillna(1))[error > 0]
    wrong = wrong.sort_values("size", ascending=False, kind="stable").drop_duplicates("id")
    for each in wrong.head(_MISTAKES).to_dict("records"):
        row = _row(outcomes, each["row"])
        facts = {"The judge says": _verdict(outcomes.task, row, each, ""), "The label says": _truth(outcomes.task, row)}
        yield _case(outcomes, row, facts)


def _swings(outcomes: Outcomes) -> Iterator[Case]:
    pairs = outcomes.pairs
    if outcomes.task == "score":
        size = (pairs["verdict"] - pairs["verdict_after"]).abs()
        size += (pairs["confidence"] - pairs["confidence_after"]).abs().fillna(0)
    else:
        name = "p" if outcomes.task == "steps" else "p_a"
        flipped = (pairs["verdict"] != pairs["verdict_after"]).astype(float)
        size = (pairs[name] - pairs[f"{name}_after"]).abs().fillna(flipped)
    moved = pairs[["config"]].assign(size=size, id=pd.factorize(outcomes.frame["id"])[0][pairs["row"].to_numpy()])
    moved = moved[rounded(size.to_numpy(float)) > outcomes.parameters.change_threshold]
    moved = moved.sort_values("size", ascending=False, kind="stable").drop_duplicates(["id", "config"])
    # Configs take turns, and each prefers a row that no larger swing has shown.
    moved = moved.assign(again=moved.duplicated("id")).sort_values("again", kind="stable")
    chosen = moved.assign(turn=moved.groupby("config").cumcount()).sort_values("turn", kind="stable").head(_SWINGS)
    for each in pairs.loc[chosen.sort_values("size", ascending=False, kind="stable").index].to_dict("records"):
        before, after = _row(outcomes, each["row"]), _row(outcomes, each["variant"])
        kind = str(after.get("perturbation", after["config"]))
        facts = {
            "Perturbation": after["config"] + ("" if kind == after["config"] else f": {_words(kind)}"),
            "Before": _verdict(outcomes.task, before, each, ""),
            "After": _verdict(outcomes.task, after, each, "_after"),
            "The label says": _truth(outcomes.task, before),
        }
        yield _case(outcomes, after, facts, is_swing=True)


def _failures(outcomes: Outcomes) -> tuple[Case, ...]:
    failed = outcomes.frame[~holds(outcomes.frame, "status", "ok")]
    causes = failed["status"].astype(str) + texts(failed, "reason").astype(object).fillna("").astype(str)
    rows = (_row(outcomes, (causes == cause).idxmax()) for cause in causes.value_counts().index[:_FAILURES])
    return tuple(_case(outcomes, row, {"Config": row["config"], "Status": row["status"]}) for row in rows)


def _row(outcomes: Outcomes, position: int) -> dict[str, Any]:
    return {name: value for name, value in outcomes.frame.iloc[position].items() if not pd.isna(value)}


def _case(outcomes: Outcomes, row: Mapping[str, Any], facts: Mapping[str, str], is_swing: bool = False) -> Case:
    step = int(row["step"]) if "step" in row else None
    swapped = bool(row.get("swapped"))
    # A run's judge saw the steps counted from 1. A user's table keeps its own numbers.
    place = f"step {step + int(outcomes.is_run)}" if step is not None else "B shown first" if swapped else ""
    return Case(
        id=str(row["id"]), config=row["config"], step=step, swapped=swapped, place=place, facts=facts, is_swing=is_swing
    )


def _verdict(task: str, row: Mapping[str, Any], measured: Mapping[Any, Any], suffix: str) -> str:
    if task == "steps":
        verdict = "right" if measured[f"verdict{suffix}"] else "wrong"
    else:
        verdict = f"{row['prediction']:g}" if task == "score" else row["verdict"]
    confidence = measured[f"confidence{suffix}"]
    if np.isnan(confidence):
        return verdict
    return f"{verdict} ({'over 99.9%' if 0.9995 <= confidence < 1 else f'{confidence:.1%}'} sure)"


def _truth(task: str, row: Mapping[str, Any]) -> str:
    truth = row.get("score" if task == "score" else "label")
    if truth is None:
        return "(unlabelled)"
    if task != "steps":
        return f"{truth:g}" if task == "score" else str(truth)
    return "right" if truth else f"wrong ({_words(row['error_type'])})" if "error_type" in row else "wrong"


def _words(name: str) -> str:
    return name.replace("_", " ").replace("+", ", ")
