"""`review`: a person accepts, rejects or edits each change that perturbation made."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from confprobench_hf import hub
from confprobench_hf.dataset import DatasetFolder
from confprobench_hf.dataset.review import Change, changes, revised
from confprobench_hf.dataset.review_decisions import read_decisions
from confprobench_hf.dataset.review_sheet import PAGE, SHEET, write_sheet
from confprobench_hf.errors import InputError
from confprobench_hf.perturb import PerturbSettings
from confprobench_hf.schema import PERTURBED
from confprobench_hf.sources.sampling import sample


def review(
    dataset: str | Path = "confprobench",
    *,
    out: str | Path | None = None,
    apply: str | Path | pd.DataFrame | None = None,
    configs: str | Sequence[str] | None = None,
    limit: int | None = None,
    seed: int = 0,
    columns: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Export originals and variants side by side; or, with `apply`, apply the decisions made on them.

    Args:
        dataset: A folder that `build` wrote.
        out: The new review folder (None: `review`). With `apply`, where the reviewed dataset goes (None: in place).
        apply: A review folder, or a table with the columns `key`, `decision` and optionally `edit`. Either all its
            decisions are applied, or none.
        configs: The configs to export, as a list or separated by commas. None takes all.
        limit: Export the changes of a stratified sample of this many rows.
        seed: The seed of that sample.
        columns: The table's names for our columns.

    Returns:
        For an export, `path`, `decisions` (the table), `page` and `changes` (a count). For `apply`, the dataset's
        summary as from `build`, and under `review` the counts `accepted`, `edited`, `rejected`, `undecided` and
        `already_applied`.
    """
    folder = DatasetFolder.open(dataset)
    if apply is None:
        return _export(folder, Path(out or "review"), configs, limit, seed)
    if configs is not None or limit is not None:
        raise InputError("--configs and --limit choose what to export. Leave them out with --apply.")
    return _apply(folder, apply, Path(out or dataset), columns)


def row_changes(folder: DatasetFolder, id: str) -> list[Change]:
    """What was changed in one row. A decision on a `Change` goes into the table under its `key`."""
    return changes(folder.variants(id))


def _export(
    folder: DatasetFolder, out: Path, configs: str | Sequence[str] | None, limit: int | None, seed: int
) -> dict[str, Any]:
    names = [name.strip() for name in configs.split(",")] if isinstance(configs, str) else configs
    wanted = set(PerturbSettings(configs=tuple(names or PERTURBED)).configs)
    strata = {entry.id: entry.stratum for entry in folder.index() if wanted.intersection(entry.configs)}
    if limit is not None and limit < 1:
        raise InputError(f"--limit is {limit}. Give 1 or more.")
    ids = sample(strata, limit, seed) if limit is not None and limit < len(strata) else list(strata)
    count = write_sheet((change for id in ids for change in row_changes(folder, id) if change.config in wanted), out)
    return {"path": str(out), "decisions": str(out / SHEET), "page": str(out / PAGE), "changes": count}


def _apply(
    folder: DatasetFolder, table: str | Path | pd.DataFrame, out: Path, columns: Mapping[str, str] | None
) -> dict[str, Any]:
    if not isinstance(table, pd.DataFrame):
        table = Path(table) / SHEET if Path(table).is_dir() else Path(table)
    verdicts = read_decisions(table, folder, columns)
    counts = verdicts.counts
    reviewed = folder.rewrite(
        out,
        (revised(folder.variants(entry.id), verdicts.decisions) for entry in folder.index()),
        note="A review accepted {accepted}, edited {edited} and rejected {rejected} changes; "
        "{undecided} had no decision and were kept.".format(**counts),
        why_empty="A review rejected all its rows.",
        provenance={"reviews": [*folder.provenance.get("reviews", []), counts]},
    )
    hub.refresh(reviewed)
    return {**reviewed.summary(), "review": counts}
