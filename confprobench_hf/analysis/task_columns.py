"""Reading each task's own columns of a user's predictions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from confprobench_hf.analysis.pairwise import CLASSES, PROBABILITIES, top_class
from confprobench_hf.analysis.ratings import likeliest
from confprobench_hf.errors import InputError
from confprobench_hf.scoring.arrays import Flags, Floats, restore_decimals
from confprobench_hf.tables import Table, p_correct

_LOGPROBS = tuple(f"logprob_{label}" for label in range(101))
_PAIR_NUMBERS = ("length_a", "length_b", "self_consistency")
_SUM_TOLERANCE = 0.02

MARKS = (
    {"p_correct": "steps", "logprob_1": "score", "p_a": "pairwise"},
    {"step": "steps", "prediction": "score", "swapped": "pairwise"},
)
"""The columns that tell a table's task: first the sure ones, then those that other tasks' tables may have too."""
KNOWN = (
    *("step", "p_correct", "label", "error_type", "predicted_error_type", "verdict", "confidence"),
    *("prediction", "score", *_LOGPROBS),
    *("swapped", *PROBABILITIES, *_PAIR_NUMBERS),
)


@dataclass(frozen=True)
class Conventions:
    """The flags that settle what a file leaves ambiguous."""

    labels: str | None
    probabilities: str | None
    confidence_of: str | None


Read = tuple[dict[str, Any], Flags]
"""The columns, and which rows hold an answer."""


def _probabilities(table: Table, column: str, conventions: Conventions) -> Floats:
    if column not in table:
        return np.full(len(table), np.nan)
    return restore_decimals(table.probabilities(column, conventions.probabilities))


def _finite(table: Table, column: str) -> Floats:
    values = table.numbers(column) if column in table else np.full(len(table), np.nan)
    if np.isinf(values).any():
        table.refuse(int(np.isinf(values).argmax()), column, "the value is infinite. Correct it, or leave it empty.")
    return values


def _steps(table: Table, conventions: Conventions) -> Read:
    p = p_correct(
        table, scale=conventions.probabilities, convention=conventions.labels, confidence_of=conventions.confidence_of
    )
    columns = {
        "step": table.integers("step") if "step" in table else np.zeros(len(table), dtype=np.int64),
        "p_correct": restore_decimals(p),
        "label": table.labels("label", conventions.labels) if "label" in table else np.full(len(table), np.nan),
    }
    types = {name: table.error_types(name) for name in ("error_type", "predicted_error_type") if name in table}
    return columns | types, ~np.isnan(p)


def _score(table: Table, conventions: Conventions) -> Read:
    names = [name for name in _LOGPROBS if name in table]
    if names != list(_LOGPROBS[1 : len(names) + 1]) or len(names) == 1:
        raise InputError(
            f"{table.name} has {', '.join(names)}. Give logprob_1 to logprob_K, one for each score of a 1..K scale."
        )
    logprobs = {name: table.numbers(name) for name in names}
    for name, values in logprobs.items():
        if np.isposinf(values).any():
            table.refuse(int(np.isposinf(values).argmax()), name, "a log-probability cannot be +inf. Leave it empty.")
    if "prediction" in table or not names:
        table.require("prediction")
        prediction = _finite(table, "prediction")
    else:
        prediction, _ = likeliest(np.column_stack(list(logprobs.values())))
    human = _finite(table, "score")
    if names and (outside := (human < 1) | (human > len(names))).any():
        table.refuse(int(outside.argmax()), "score", f"the rating is not on the scale 1..{len(names)}. Correct it.")
    # Harnesses write -1, or 0, where they could not read a score.
    lowest, highest = (1, len(names)) if names else (-np.inf if (human < 0).any() else 0, np.inf)
    answered = (prediction >= lowest) & (prediction <= highest)
    confidence = _probabilities(table, "confidence", conventions)
    columns = {"prediction": np.where(answered, prediction, np.nan), "score": human, "confidence": confidence}
    return columns | logprobs, answered


def _distribution(table: Table, conventions: Conventions) -> Floats:
    """Rows by (A, B, tie). A table may leave out `p_tie`, and `p_b`, which then takes the rest."""
    p_a, p_b, p_tie = (_probabilities(table, name, conventions) for name in PROBABILITIES)
    p_tie = np.where(np.isnan(p_a), np.nan, np.nan_to_num(p_tie))
    p_b = p_b if "p_b" in table else np.maximum(1 - p_a - p_tie, 0)
    total = p_a + p_b + p_tie
    if (off := np.abs(total - 1) > _SUM_TOLERANCE).any():
        row = int(off.argmax())
        table.refuse(row, None, f"p_a, p_b and p_tie add up to {total[row]:.3g}. Divide them by their sum.")
    return np.where(np.isnan(total)[:, None], np.nan, np.column_stack([p_a, p_b, p_tie]))


def _pairwise(table: Table, conventions: Conventions) -> Read:
    if "verdict" not in table:
        table.require("p_a")
    distribution = _distribution(table, conventions)
    verdict = np.where(np.isnan(distribution[:, 0]), -1, top_class(distribution))
    confidence = distribution.max(axis=1)
    if "verdict" in table:
        verdict = pd.Index(CLASSES).get_indexer(table.preferences("verdict"))
        stated = _probabilities(table, "confidence", conventions)
        confidence = np.where(np.isnan(stated), distribution[np.arange(len(table)), verdict], stated)
        if "p_a" not in table:
            rest = 1 - confidence
            shapes = np.array(
                [[confidence, rest, 0 * rest], [rest, confidence, 0 * rest], [rest / 2, rest / 2, confidence]]
            )
            distribution = shapes[verdict, :, np.arange(len(table))]
    columns = {
        "swapped": table.flags("swapped") if "swapped" in table else np.zeros(len(table), dtype=bool),
        **dict(zip(PROBABILITIES, distribution.T, strict=True)),
        "verdict": np.array([*CLASSES, None], dtype=object)[verdict],
        "confidence": confidence,
        "label": table.preferences("label") if "label" in table else np.full(len(table), None, dtype=object),
    }
    return columns | {name: _finite(table, name) for name in _PAIR_NUMBERS if name in table}, verdict >= 0


READERS: Mapping[str, Callable[[Table, Conventions], Read]] = {"steps": _steps, "score": _score, "pairwise": _pairwise}
