"""A table in the form that `conformal` reads, as the predictions that a report is made from."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from confprobench_hf.analysis.breakdowns import USUAL
from confprobench_hf.analysis.intervals_joining import read_panel
from confprobench_hf.analysis.intervals_reading import JudgeTable, ScoreColumns, find
from confprobench_hf.analysis.reading import read_predictions
from confprobench_hf.dataset.manifest import file_hash
from confprobench_hf.store.judged import Judged


def read_scores(source: str | Path | pd.DataFrame, where: ScoreColumns, **reading: Any) -> Judged:
    """Find the columns as `conformal` does. `reading` holds the other options of `read_predictions`."""
    (judge,) = read_panel([source], where).judges
    found = judge.columns
    logprobs = {f"logprob_{score}": name for score, name in enumerate(found.logprobs or (), start=1)}
    if judge.other_configs:
        # `conformal` reads only the originals, and the report wants their variants too.
        names = logprobs | {"score": found.label, "prediction": found.prediction, "group": found.group, "id": found.id}
        renamed = {ours: judge.table.headers[name] for ours, name in names.items() if name and name != ours}
        reading.update(task="score", columns={**where.renames, **renamed})
        return read_predictions(source, **reading)
    extras = [name for wanted in (*USUAL, *reading["group_by"]) if (name := find(judge.table, wanted))]
    frame = pd.DataFrame(
        {name: judge.table.values(name) for name in extras}
        | {ours: judge.table.numbers(name) for ours, name in logprobs.items()}
        | _own_columns(judge)
    )
    judged = read_predictions(frame, task="score", group_by=reading["group_by"])
    if isinstance(source, pd.DataFrame):
        return judged
    path = Path(source).expanduser()
    origin = {"name": path.stem, "source": path.name, "source_version": f"sha256:{file_hash(path)}"}
    return replace(judged, provenance=judged.provenance | origin | {"reading_notes": list(judge.table.notes)})


def _own_columns(judge: JudgeTable) -> dict[str, Any]:
    """`conformal` needs no ids, and takes rows that share one for a single problem."""
    rows = pd.Series([f"row {number}" for number in judge.table.rows])
    ids = rows if judge.ids is None else pd.Series(judge.ids).fillna(rows)
    columns = {
        "id": ids.where(~ids.duplicated(keep=False), ids + ", " + rows),
        "problem_id": ids if judge.problems is None else pd.Series(judge.problems).fillna(ids),
        "status": judge.status,
        "prediction": judge.scores,
        "score": judge.ratings,
        "confidence": judge.confidence if judge.evidence == "stated" else np.nan,
    }
    return columns if judge.groups is None else columns | {"group": judge.groups}
