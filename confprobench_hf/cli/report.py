"""`confprobench report`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from confprobench_hf.cli import conformal, options, score


def command(
    source: Annotated[
        Path, typer.Argument(metavar="RUN|FILE", help="A run folder, or a table of predictions or log-probabilities.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Default: RUN/report.html, or FILE-report.html here.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write each table and diagram to this folder.")
    ] = None,
    formats: Annotated[
        str | None, typer.Option(metavar="md,csv,tex,svg,png", help="What --export writes. Default: all.")
    ] = None,
    task: score.Task = None,
    column: options.Columns = None,
    group_by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A further column to break figures down by. Repeatable.")
    ] = None,
    labels: options.Labels = None,
    probabilities: options.Probabilities = None,
    confidence_of: options.ConfidenceOf = None,
    parameter: score.Parameters = None,
    draws: score.Draws = 1000,
    seed: options.Seed = 0,
    logprobs: conformal.Logprobs = None,
    label: conformal.Label = None,
    prediction: conformal.Prediction = None,
    group: conformal.Group = None,
    id: Annotated[str | None, typer.Option(metavar="COL", help="The column of ids. Default: id.")] = None,
    scale: conformal.Scale = None,
    method: Annotated[str | None, typer.Option(metavar="NAME", help="The conformal method. Default: ordinal.")] = None,
    alpha: Annotated[
        float | None, typer.Option(help="The share of ratings that conformal intervals may miss. Default: 0.1.")
    ] = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="How many splits to test them on. Default: 10.")] = None,
    mondrian: conformal.Mondrian = None,
    group_feature: conformal.GroupFeature = True,
    json: Annotated[bool, typer.Option("--json", help="Print the paths as JSON, and nothing else.")] = False,
) -> None:
    """Write a report that works offline, and export its tables and diagrams. No model is loaded."""
    arguments = {name: value for name, value in locals().items() if name not in ("column", "parameter", "json")}
    from confprobench_hf import api

    arguments |= {
        "columns": options.column_map(column),
        "parameters": score.parameter_map(parameter),
        "group_by": group_by or (),
    }
    path = api.report(**arguments)
    if json:
        options.print_json({"report": str(path), "export": export and str(export)})
    else:
        print(f"The report is {path}." + (f" Its tables and diagrams are in {export}." if export else ""))
