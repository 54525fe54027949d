"""`confprobench compare`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from confprobench_hf.cli import options
from confprobench_hf.cli.score import Draws, Parameters, Task, parameter_map


def command(
    sources: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders, or tables of predictions.")],
    common: Annotated[
        bool, typer.Option("--common", help="Compare runs of different data on the rows that they share.")
    ] = False,
    rank_by: Annotated[
        str | None, typer.Option(metavar="FIGURE", help="What orders the leaderboard, such as auroc or ccs.")
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Print every gap, not only those to the leader.")] = False,
    export: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write the tables to this folder.")] = None,
    formats: Annotated[
        str | None, typer.Option(metavar="md,csv,tex", help="What --export writes. Default: all.")
    ] = None,
    parameter: Parameters = None,
    draws: Draws = 1000,
    seed: options.Seed = 0,
    task: Task = None,
    column: options.Columns = None,
    labels: options.Labels = None,
    probabilities: options.Probabilities = None,
    confidence_of: options.ConfidenceOf = None,
    json: options.Json = False,
) -> None:
    """Rank judges, and say which of the gaps between them are noise."""
    from confprobench_hf import api
    from confprobench_hf.report import comparison_tables, terminal

    results = api.compare(
        sources,
        common=common,
        rank_by=rank_by,
        parameters=parameter_map(parameter),
        draws=draws,
        seed=seed,
        export=export,
        formats=formats,
        task=task,
        columns=options.column_map(column),
        labels=labels,
        probabilities=probabilities,
        confidence_of=confidence_of,
    )
    if json:
        options.print_json(results)
    else:
        terminal.show(comparison_tables.sentences(results), comparison_tables.tables(results, full=full))
