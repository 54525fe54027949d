"""One score judge's table or run, as arrays."""

from __future__ import annotations

import logging
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from confprobench_hf.conformal.logprobs import Cleaned, clean, from_scores
from confprobench_hf.errors import InputError
from confprobench_hf.schema import ORIGINAL, STATUSES
from confprobench_hf.store.judged import Judged
from confprobench_hf.tables import Table, read_table
from confprobench_hf.tables.cells import to_number
from confprobench_hf.tables.grid import key

log = logging.getLogger(__name__)

Judgments: TypeAlias = "str | Path | pd.DataFrame | Judged"

MAX_SCALE = 101
_OURS = ("id", "problem_id", "config", "status", "prediction", "score", "group", "confidence")
_OUR_LOGPROBS = tuple(f"logprob_{score}" for score in range(1, MAX_SCALE + 1))
_NUMBERED = re.compile(r"((?:.*[^a-z])?lp|.*(?:logp|probs?|probability|logits?)|p)[ _-]*(\d+)", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class ScoreColumns:
    """Where a table keeps each thing. None takes our own name for it."""

    logprobs: Sequence[str] | None = None
    label: str | None = None
    prediction: str | None = None
    group: str | None = None
    id: str | None = None
    scale: int | None = None
    renames: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, logprobs: str | Sequence[str] | None, **others: Any) -> ScoreColumns:
        """`logprobs` may be one text, with commas between the names."""
        names = logprobs.split(",") if isinstance(logprobs, str) else logprobs
        return cls(logprobs=None if names is None else [name.strip() for name in names], **others)


@dataclass(frozen=True, kw_only=True, eq=False)
class JudgeTable:
    """What was read. An array is None where the table has no such column."""

    name: str
    table: Table
    columns: ScoreColumns
    """The columns that were found."""
    evidence: str
    """What `logprobs` was made from: `logprobs`, `stated` (scores with confidences) or `scores`."""
    logprobs: Cleaned
    scores: np.ndarray
    confidence: np.ndarray
    status: np.ndarray
    ratings: np.ndarray | None
    ids: np.ndarray | None
    problems: np.ndarray | None
    groups: np.ndarray | None
    other_configs: int
    provenance: dict[str, Any]
    unfinished: int

    @property
    def scale(self) -> int:
        return int(self.logprobs.values.shape[1])


def open_table(source: Judgments, columns: ScoreColumns) -> Table:
    if isinstance(source, Judged) and source.task != "score":
        raise InputError(
            f"{source.provenance['name']} is a run of the {source.task} task, and intervals are for score judges. "
            "Use `confprobench score` or `confprobench calibrate` on it."
        )
    named = [*(columns.logprobs or ()), columns.label, columns.prediction, columns.group, columns.id]
    known = {key(name): name for name in (*filter(None, named), *_OURS, *_OUR_LOGPROBS)}
    data = source.predictions if isinstance(source, Judged) else source
    return read_table(data, known=list(known.values()), columns=columns.renames)


def find(table: Table, name: str) -> str | None:
    return name if name in table else next((column for column in table.columns if key(column) == key(name)), None)


def no_column(table: Table, name: str, flag: str) -> InputError:
    headers = ", ".join(table.headers.values())
    return InputError(f"{table.name} has no column {name!r}. Its columns are: {headers}. Name yours with {flag}.")


def _named(table: Table, name: str, flag: str) -> str:
    if (found := find(table, name)) is None:
        raise no_column(table, name, flag)
    return found


def _logprob_columns(table: Table, named: Sequence[str] | None) -> list[str]:
    if named:
        found = [_named(table, name, "--logprobs") for name in named]
        if not 2 <= len(set(found)) == len(found) <= MAX_SCALE:
            raise InputError(
                f"--logprobs is {','.join(named)}. Name 2 to {MAX_SCALE} different columns, from score 1 up."
            )
        return found
    families: dict[str, dict[int, str]] = defaultdict(dict)
    for column in table.columns:
        if match := _NUMBERED.fullmatch(column):
            families[key(match[1])][int(match[2])] = column
    candidates = [families["logprob"]] if "logprob" in families else [f for f in families.values() if len(f) > 1]
    if not candidates:
        return []
    family = candidates[0]
    if len(candidates) > 1 or len(family) < 2 or sorted(family) != list(range(1, len(family) + 1)):
        seen = ", ".join(column for candidate in candidates for column in candidate.values())
        raise InputError(
            f"{table.name} has the columns {seen}. Name those for the scores 1..K with --logprobs c1,..,cK."
        )
    found = [family[score] for score in sorted(family)]
    if "logprob" not in families:
        log.info("%s: Took %s as the log-probabilities. --logprobs names others.", table.name, ", ".join(found))
    return found


def _number_or_nan(cell: Any) -> float:
    try:
        return to_number(cell)
    except ValueError:
        return np.nan


def _scale(table: Table, given: int | None, logprobs: list[str], seen: list[np.ndarray]) -> int:
    if logprobs and given not in (None, len(logprobs)):
        raise InputError(f"{table.name} has log-probabilities for 1..{len(logprobs)}, but the scale is 1..{given}.")
    highest = max((np.max(values[np.isfinite(values)], initial=0) for values in seen), default=0)
    scale = len(logprobs) or (int(np.ceil(highest)) if given is None else given)
    if not 2 <= scale <= MAX_SCALE:
        raise InputError(f"{table.name} has the scale 1..{scale}. Give a top score from 2 to {MAX_SCALE} with --scale.")
    return scale


def _logprobs(table: Table, names: list[str]) -> np.ndarray:
    given = np.column_stack([table.numbers(name) for name in names])
    if np.isposinf(given).any():
        row, column = np.argwhere(np.isposinf(given))[0]
        table.refuse(row, names[column], "+inf is no log-probability. Leave the cell empty for a missing token.")
    return given


def _stated(table: Table) -> np.ndarray:
    """Stated confidences, unless the column holds something else."""
    values = table.read("confidence", _number_or_nan).astype(float) if "confidence" in table else None
    return np.full(len(table), np.nan) if values is None or ((values < 0) | (values > 1)).any() else values


def _original(table: Table) -> Table:
    if "config" not in table:
        return table
    kept = table.read("config", lambda cell: key(str(cell or "")) in ("", "nan", ORIGINAL)).astype(bool)
    if not kept.any():
        raise InputError(f"{table.name} has no row of the config {ORIGINAL!r}. Add some, or remove the config column.")
    return table if kept.all() else table.take(np.flatnonzero(kept))


def _ratings(table: Table, column: str, ratings: np.ndarray, scale: int) -> np.ndarray:
    ratings = np.where(np.isclose(ratings, np.rint(ratings), rtol=0, atol=1e-9), np.rint(ratings), ratings)
    if (outside := (ratings < 1) | (ratings > scale)).any():
        row = int(outside.argmax())
        fix = "Rescale the ratings, and leave the cell empty where a row has none."
        table.refuse(row, column, f"the rating {ratings[row]:g} is not on the scale 1..{scale}. {fix}")
    return ratings


def _top_scores(logprobs: Cleaned) -> np.ndarray:
    values = logprobs.values
    return np.where(np.ptp(values, axis=1) > 0, values.argmax(axis=1) + 1.0, np.nan)


def read_judge(source: Judgments, whole: Table, columns: ScoreColumns, evidence: str | None = None) -> JudgeTable:
    """Read an opened table. With `evidence`, the rows are new ones for a calibrator: all are kept, unlabelled."""
    table = whole if evidence else _original(whole)
    names = _logprob_columns(table, columns.logprobs) if evidence in (None, "logprobs") else []
    label = None if evidence else find(table, columns.label or "score")
    group, id_ = find(table, columns.group or "group"), find(table, columns.id or "id")
    prediction = _named(table, columns.prediction, "--prediction") if columns.prediction else find(table, "prediction")
    if not names and (prediction is None or evidence == "logprobs"):
        raise no_column(
            table, "logprob_1", "--logprobs c1,..,cK" + ("" if evidence else ", or scores with --prediction")
        )
    if label and label == prediction:
        raise InputError(f"The column {label!r} cannot be both the judge's score and the human rating. Set --label.")

    ratings = table.numbers(label) if label else None
    scores = table.read(prediction, _number_or_nan).astype(float) if prediction else None
    scale = _scale(table, columns.scale, names, [values for values in (ratings, scores) if values is not None])
    logprobs = clean(_logprobs(table, names)) if names else None
    if scores is None and logprobs is not None:
        scores = _top_scores(logprobs)
    assert scores is not None
    status = table.choices("status", STATUSES) if "status" in table else np.full(len(table), "ok", dtype=object)
    failed = ~pd.isna(status) & (status != "ok")
    scores = np.where(~failed & (scores >= 1) & (scores <= scale), scores, np.nan)

    if logprobs is not None and (evidence or not logprobs.absent.all()):
        evidence, given = "logprobs", np.nan_to_num(np.rint(scores), nan=1).astype(int) - 1
        confidence = np.where(logprobs.absent, np.nan, np.exp(logprobs.values[np.arange(len(table)), given]))
    else:
        confidence = _stated(table)
        evidence = evidence or ("scores" if np.isnan(confidence).all() else "stated")
        logprobs = clean(from_scores(scores, scale, confidence if evidence == "stated" else None))

    judged = source if isinstance(source, Judged) else None
    name = Path(source).stem if isinstance(source, str | Path) else "judge"
    provenance = dict(judged.provenance) if judged else {"name": name, "source": Path(table.name).name}
    groups = table.text(group) if group else None
    return JudgeTable(
        name=provenance["name"],
        table=table,
        columns=ScoreColumns(logprobs=names, label=label, prediction=prediction, group=group, id=id_, scale=scale),
        evidence=evidence,
        logprobs=logprobs,
        scores=scores,
        confidence=confidence,
        status=np.where(failed, status, np.where(np.isnan(scores), "unparsed", "ok")),
        ratings=_ratings(table, label, ratings, scale) if label and ratings is not None else None,
        ids=table.text(id_) if id_ else None,
        problems=table.text("problem_id") if "problem_id" in table else None,
        groups=groups,
        other_configs=len(whole) - len(table),
        provenance=provenance,
        unfinished=judged.unfinished if judged else 0,
    )
