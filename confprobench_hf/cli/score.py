"""`confprobench score`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from confprobench_hf.cli import options
from confprobench_hf.errors import InputError

Task = Annotated[str | None, typer.Option(help="steps, score or pairwise, where a file's columns do not tell.")]
Draws = Annotated[int, typer.Option(help="How many bootstrap resamples of the problems to take.")]
Parameters = Annotated[
    list[str] | None,
    typer.Option("--parameter", metavar="NAME=VALUE", help="Set a constant of CRS or CCS, as in bins=15. Repeatable."),
]


def parameter_map(pairs: list[str] | None) -> dict[str, float]:
    """Read the values of `--parameter`."""
    mapping = {}
    for pair in pairs or []:
        name, _, value = pair.partition("=")
        try:
            mapping[name.strip().replace("-", "_")] = float(value)
        except ValueError:
            raise InputError(f"--parameter {pair!r} is not of the form name=number, as in bins=15.") from None
    return mapping


def command(
    source: Annotated[Path, typer.Argument(metavar="RUN|FILE", help="A run folder, or a table of predictions.")],
    task: Task = None,
    column: options.Columns = None,
    group_by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Also break the figures down by this. Repeatable.")
    ] = None,
    labels: options.Labels = None,
    probabilities: options.Probabilities = None,
    confidence_of: options.ConfidenceOf = None,
    parameter: Parameters = None,
    draws: Draws = 1000,
    seed: options.Seed = 0,
    full: Annotated[bool, typer.Option("--full", help="Print every table, not only the main ones.")] = False,
    json: options.Json = False,
) -> None:
    """Score a run, or predictions made elsewhere. No model is loaded."""
    from confprobench_hf import api
    from confprobench_hf.report import score_tables, summary, terminal

    results = api.score(
        source,
        task=task,
        columns=options.column_map(column),
        group_by=group_by or (),
        labels=labels,
        probabilities=probabilities,
        confidence_of=confidence_of,
        parameters=parameter_map(parameter),
        draws=draws,
        seed=seed,
    )
    if json:
        options.print_json(results)
    else:
        terminal.show(summary.sentences(results), score_tables.tables(results, full=full, group_by=group_by or ()))
