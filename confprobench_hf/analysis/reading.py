"""A user's table of predictions, checked and brought to the form that a run has."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from confprobench_hf.analysis import task_columns
from confprobench_hf.analysis.breakdowns import USUAL
from confprobench_hf.analysis.measuring import ANALYSES
from confprobench_hf.analysis.task_columns import Conventions
from confprobench_hf.analysis.views import judgments
from confprobench_hf.errors import InputError
from confprobench_hf.schema import CONFIGS, ORIGINAL, REPEAT, STATUSES, TaskName
from confprobench_hf.store.judged import Judged
from confprobench_hf.tables import Table, read_table

_COMMON = ("id", "problem_id", "config", "perturbation", "changed", "status", "reason")


def read_predictions(
    source: str | Path | pd.DataFrame,
    *,
    task: str | None = None,
    columns: Mapping[str, str] | None = None,
    group_by: Sequence[str] = (),
    labels: str | None = None,
    probabilities: str | None = None,
    confidence_of: str | None = None,
) -> Judged:
    """Read step, score or pairwise predictions. Rows keep their order, and one with no answer counts as `unparsed`."""
    table = read_table(source, known=[*_COMMON, *task_columns.KNOWN, *USUAL], columns=columns or {})
    task = _task(table, task)
    own, answered = task_columns.READERS[task](table, Conventions(labels, probabilities, confidence_of))
    wanted = {name.strip().casefold() for name in (*USUAL, *group_by)}
    ours = _identity(table) | own | _outcome(table, answered)
    extra = {name: table.values(name) for name in table.columns if name.casefold() in wanted and name not in ours}
    if absent := wanted - set(USUAL) - {name.casefold() for name in ours | extra}:
        raise InputError(f"--group-by {min(absent)!r}: {table.name} has only the columns {', '.join(table.columns)}.")
    frame = pd.DataFrame(ours | extra)
    notes = [*table.notes, *_check(table, frame, task)]
    repeated = (frame["config"] == REPEAT).to_numpy()
    return Judged(
        task=cast(TaskName, task),
        predictions=frame[~repeated].reset_index(drop=True) if repeated.any() else frame,
        repeats=frame[repeated].reset_index(drop=True) if repeated.any() else None,
        provenance=_provenance(source) | {"reading_notes": notes},
    )


def _task(table: Table, asked: str | None) -> str:
    if asked is not None:
        if asked not in ANALYSES:
            raise InputError(f"--task {asked!r} is not known. Use steps, score or pairwise.")
        return asked
    for marks in task_columns.MARKS:
        found = [task for column, task in marks.items() if column in table]
        if len(found) > 1:
            raise InputError(f"{table.name} has columns of {' and of '.join(found)} predictions. Choose with --task.")
        if found:
            return found[0]
    if "verdict" in table or "confidence" in table:
        raise InputError(f"{table.name} may hold verdicts on steps or on pairs. Pass --task steps or --task pairwise.")
    raise InputError(
        f"{table.name} is not a table of predictions: it needs p_correct (steps), prediction or logprob_1.. (score), "
        f"or p_a (pairwise). Its columns are: {', '.join(table.headers.values())}. Name yours as in "
        "--column p_correct=YOURS."
    )


def _identity(table: Table) -> dict[str, Any]:
    ids = pd.Series(table.text("id", required=True))
    columns: dict[str, Any] = {"id": ids, "problem_id": ids, "config": np.full(len(table), ORIGINAL, dtype=object)}
    if "problem_id" in table:
        # A problem that is named on only some rows of a solution holds for the others too.
        given = pd.Series(table.text("problem_id"))
        columns["problem_id"] = given.groupby(ids).transform("first").fillna(ids) if given.isna().any() else given
        named = given.notna()
        clash = named & (given != given.groupby(ids).transform("first"))
        if clash.any():
            table.refuse(
                int(clash.argmax()), "problem_id", "an earlier row gives this id another problem. Make ids unique."
            )
    if "config" in table:
        codes, names = pd.factorize(table.text("config", required=True))
        ours = [name.casefold() if name.casefold() in (*CONFIGS, REPEAT) else name for name in names]
        if ORIGINAL not in ours:
            raise InputError(
                f"{table.name} has no row whose config is {ORIGINAL!r}; it has {', '.join(map(repr, ours[:8]))}. "
                "Give the unperturbed rows that name."
            )
        columns["config"] = np.array(ours, dtype=object)[codes]
    if "perturbation" in table:
        columns["perturbation"] = table.text("perturbation")
    if "changed" in table:
        changed = table.flags("changed", default=False)
        columns["changed"] = pd.arrays.BooleanArray(changed, changed != table.flags("changed", default=True))
    return columns


def _outcome(table: Table, answered: np.ndarray) -> dict[str, Any]:
    none = np.full(len(table), None, dtype=object)
    status = table.choices("status", STATUSES) if "status" in table else none
    status = np.where(pd.isna(status), "ok", status)
    silent = (status == "ok") & ~answered
    reason = table.text("reason") if "reason" in table else none
    return {"status": np.where(silent, "unparsed", status), "reason": np.where(silent, "no usable answer", reason)}


def _check(table: Table, frame: pd.DataFrame, task: str) -> list[str]:
    """Refuse rows that repeat, and note variants whose truth is not their original's."""
    analysis = ANALYSES[task]
    judged = judgments(frame, analysis.keys, config=pd.factorize(frame["config"])[0])
    again = judged.duplicated(["item", "config"]).to_numpy()
    if again.any():
        row = int(again.argmax())
        same = (judged["item"] == judged["item"][row]) & (judged["config"] == judged["config"][row])
        keys = ("id", "config", *analysis.keys)
        absent = [key for key in keys if key not in table]
        fix = f"add a column {' or '.join(absent)} (or name yours with --column)" if absent else "give it its own id"
        table.refuse(
            row,
            None,
            f"it has the same {' and '.join(key for key in keys if key in table)} as row {table.rows[same.argmax()]} "
            f"(duplicate rows in all: {again.sum():,}). Remove one, or {fix}.",
        )
    truth, original, item = pd.factorize(frame[analysis.truth])[0], judged["original"], judged["item"].to_numpy()
    expected = np.full(item.max() + 1, -1)
    expected[item[original]] = truth[original]
    differs = (truth >= 0) & (expected[item] >= 0) & (truth != expected[item])
    if not differs.any():
        return []
    return [
        f"The {analysis.truth} of a perturbed row differs from its original's, first at "
        f"{table.where(int(differs.argmax()))} ({differs.sum():,} in all). Check that the rows line up."
    ]


def _provenance(source: str | Path | pd.DataFrame) -> dict[str, Any]:
    if isinstance(source, pd.DataFrame):
        return {"name": "table", "source": "table"}
    path = Path(source).expanduser()
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return {"name": path.stem, "source": path.name, "source_version": f"sha256:{digest}"}
