"""One or more judges' tables, joined on their ids."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from confprobench_hf.analysis.intervals_reading import (
    JudgeTable,
    Judgments,
    ScoreColumns,
    no_column,
    open_table,
    read_judge,
)
from confprobench_hf.conformal.protocol import Rows
from confprobench_hf.errors import InputError
from confprobench_hf.schema import STATUSES

NO_GROUP = "(none)"
MAX_GROUPS = 1_000


@dataclass(frozen=True, eq=False)
class Panel:
    """Judges of the same items. `places[j]` says where each item is in the table of judge `j`."""

    judges: tuple[JudgeTable, ...]
    places: tuple[np.ndarray, ...]

    def __len__(self) -> int:
        return len(self.places[0])

    def take(self, rows: np.ndarray) -> Panel:
        return Panel(self.judges, tuple(place[rows] for place in self.places))

    def _each(self, attribute: str) -> list[np.ndarray]:
        pairs = ((getattr(judge, attribute), place) for judge, place in zip(self.judges, self.places, strict=True))
        return [values[place] for values, place in pairs if values is not None]

    def first(self, attribute: str) -> np.ndarray | None:
        """For each item, the first value that any judge's table has; None if none has the column."""
        merged = None
        for values in self._each(attribute):
            merged = values if merged is None else np.where(pd.isna(merged), values, merged)
        return merged

    def _mean(self, attribute: str) -> np.ndarray:
        return pd.DataFrame(np.column_stack(self._each(attribute))).mean(axis=1).to_numpy()

    @property
    def scale(self) -> int:
        return self.judges[0].scale

    @cached_property
    def scores(self) -> np.ndarray:
        """The mean of the scores that were parsed."""
        return self._mean("scores")

    @property
    def confidence(self) -> np.ndarray:
        """Fused judges have none: their mean score is no one's answer."""
        return self._mean("confidence") if len(self.judges) == 1 else np.full(len(self), np.nan)

    @cached_property
    def ratings(self) -> np.ndarray:
        ratings = self.first("ratings")
        return np.full(len(self), np.nan) if ratings is None else ratings

    @property
    def logprobs(self) -> np.ndarray:
        return np.stack([j.logprobs.values[place] for j, place in zip(self.judges, self.places, strict=True)], axis=1)

    @cached_property
    def usable(self) -> np.ndarray:
        """The items for which every judge gave something."""
        absent = [j.logprobs.absent[place] for j, place in zip(self.judges, self.places, strict=True)]
        return ~np.any(absent, axis=0)

    @cached_property
    def groups(self) -> tuple[list[str], np.ndarray | None]:
        """The sorted names of the groups, and each item's place among them."""
        groups = self.first("groups")
        if groups is None or pd.isna(groups).all():
            return [], None
        codes, names = pd.factorize(np.where(pd.isna(groups), NO_GROUP, groups), sort=True)
        return (names.tolist(), codes) if len(names) <= MAX_GROUPS else ([], None)

    @cached_property
    def problems(self) -> np.ndarray:
        """A code for each item's `problem_id`, or else for its id, or else for itself."""
        codes = np.arange(len(self))
        for level, names in enumerate((self.first("ids"), self.first("problems")), start=1):
            if names is not None:
                found = pd.factorize(names)[0]
                codes = np.where(found >= 0, found + level * len(self), codes)
        return np.asarray(pd.factorize(codes)[0])

    @property
    def rows(self) -> Rows:
        """The usable items."""
        return Rows(self.logprobs, self.ratings, self.problems, self.groups[1]).take(self.usable)

    @property
    def counts(self) -> dict[str, int]:
        """An item is `ok` if any judge scored it."""
        status = np.where(np.isnan(self.scores), self._each("status")[0], "ok")
        return {name: int((status == name).sum()) for name in STATUSES}

    @property
    def provenance(self) -> dict[str, Any]:
        if len(self.judges) == 1:
            return self.judges[0].provenance
        return {
            "name": " + ".join(judge.name for judge in self.judges),
            "source": ", ".join(dict.fromkeys(str(judge.provenance["source"]) for judge in self.judges)),
            "judges": [judge.provenance for judge in self.judges],
        }


def _index(judge: JudgeTable, column: str) -> pd.Index:
    table = judge.table
    if judge.ids is None:
        raise no_column(table, column, "--id: several files are joined on it")
    # New rows for a calibrator keep their perturbed configs, which repeat the ids.
    configs = table.text("config") if "config" in table else np.full(len(table), None)
    suffixes = np.where(pd.isna(configs) | (configs == "original"), "", configs)
    if (empty := pd.isna(judge.ids)).any():
        table.refuse(int(empty.argmax()), judge.columns.id, "there is no id to join the files on. Fill it in.")
    index = pd.MultiIndex.from_arrays([judge.ids, suffixes])
    if (repeated := index.duplicated()).any():
        table.refuse(
            int(repeated.argmax()), judge.columns.id, "an earlier row has this id. To join files, ids must differ."
        )
    return index


def _check_ratings(panel: Panel) -> None:
    for judge, place in zip(panel.judges, panel.places, strict=True):
        if judge.ratings is not None and (differs := np.abs(judge.ratings[place] - panel.ratings) > 1e-6).any():
            item = differs.argmax()
            judge.table.refuse(
                place[item],
                judge.columns.label,
                f"the human rating is {judge.ratings[place[item]]:g} here and {panel.ratings[item]:g} in an earlier "
                "file. Check that --id names the same items in each.",
            )


def join(judges: Sequence[JudgeTable], id_column: str | None = None) -> Panel:
    """The items that every judge has, in the order of the first."""
    if len(judges) == 1:
        return Panel((judges[0],), (np.arange(len(judges[0].table)),))
    if len({judge.scale for judge in judges}) > 1:
        scales = ", ".join(f"{judge.table.name} has 1..{judge.scale}" for judge in judges)
        raise InputError(f"Judges can be fused only on one scale: {scales}. Without log-probabilities, give --scale.")
    indexes = [_index(judge, id_column or "id") for judge in judges]
    places = np.array([index.get_indexer(indexes[0]) for index in indexes])
    shared = (places >= 0).all(axis=0)
    if not shared.any():
        raise InputError("The files have no id in common. Name the column that identifies an item with --id.")
    if len({judge.name for judge in judges}) < len(judges):
        judges = [replace(judge, name=f"{judge.name} ({number})") for number, judge in enumerate(judges, start=1)]
    panel = Panel(tuple(judges), tuple(places[:, shared]))
    _check_ratings(panel)
    return panel


def read_panel(sources: Sequence[Judgments], columns: ScoreColumns) -> Panel:
    """Read labelled judgments. A column that was asked for by name must be in at least one table."""
    if not sources:
        raise InputError("There is nothing to read. Give a run folder, or one or more tables.")
    judges = [read_judge(source, open_table(source, columns), columns) for source in sources]
    for attribute, name in (("label", columns.label or "score"), ("group", columns.group), ("id", columns.id)):
        if name and not any(getattr(judge.columns, attribute) for judge in judges):
            raise no_column(judges[0].table, name, f"--{attribute}")
    panel = join(judges, columns.id)
    if columns.group and not panel.groups[0]:
        raise InputError(f"--group {columns.group} is empty, or has over {MAX_GROUPS:,} values. Name another column.")
    return panel
