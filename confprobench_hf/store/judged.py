"""What analysis needs from a run, or from a user's own table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from confprobench_hf.schema import TaskName

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class Judged:
    """A judge's predictions, and where they came from."""

    task: TaskName
    predictions: pd.DataFrame
    """The task's table, with `status`."""
    provenance: dict[str, Any]
    """`name` and `source` always. A run adds `model`, `revision`, `backend`, `confidence`, `source_version`, `seed`,
    `rewriter` and `data_hash`."""
    repeats: pd.DataFrame | None = None
    """The same columns, for original rows judged a second time: the noise floor."""
    unfinished: int = 0
    """How many dataset rows, over all configs, have no judgment yet. Above 0, the run is partial."""
