"""`confprobench calibrate`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from confprobench_hf.cli.conformal import Group, GroupFeature, Id, Label, Logprobs, Mondrian, Prediction, Scale
from confprobench_hf.cli.options import Columns, ConfidenceOf, Json, Labels, Probabilities, Seed, column_map, print_json


def command(
    sources: Annotated[list[Path], typer.Argument(metavar="RUN|FILE...", help="Several score judges are fused.")],
    out: Annotated[
        Path | None, typer.Option(help="Where to write. Default: calibrator.json, or with --apply calibrated.csv.")
    ] = None,
    apply: Annotated[
        Path | None, typer.Option(metavar="CALIBRATOR", help="Apply this calibrator to new, unlabelled judgments.")
    ] = None,
    task: Annotated[
        str | None, typer.Option(metavar="steps|score|pairwise", help="The task, if a table's columns do not tell.")
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Scores: as in conformal. Verdicts: platt (default), temperature, isotonic."),
    ] = None,
    alpha: Annotated[
        float | None, typer.Option(help="Scores: the share of ratings that intervals may miss. Default: 0.1.")
    ] = None,
    mondrian: Mondrian = None,
    group_feature: GroupFeature = True,
    error_rate: Annotated[
        float | None, typer.Option(help="Verdicts: the share of accepted ones that may be wrong. Default: 0.1.")
    ] = None,
    guarantee: Annotated[
        float | None, typer.Option(help="Verdicts: the probability that the error rate holds. Default: 0.95.")
    ] = None,
    seed: Seed = 0,
    logprobs: Logprobs = None,
    label: Label = None,
    prediction: Prediction = None,
    group: Group = None,
    id_: Id = None,
    scale: Scale = None,
    column: Columns = None,
    labels: Labels = None,
    probabilities: Probabilities = None,
    confidence_of: ConfidenceOf = None,
    json: Json = False,
) -> None:
    """Save a calibrator made from labelled judgments, or apply one to new judgments."""
    from confprobench_hf import api

    results = api.calibrate(
        *sources,
        out=out,
        apply=apply,
        task=task,
        method=method,
        alpha=alpha,
        mondrian=mondrian,
        group_feature=group_feature,
        error_rate=error_rate,
        guarantee=guarantee,
        seed=seed,
        logprobs=logprobs,
        label=label,
        prediction=prediction,
        group=group,
        id=id_,
        scale=scale,
        columns=column_map(column),
        labels=labels,
        probabilities=probabilities,
        confidence_of=confidence_of,
    )
    if json:
        print_json(results)
        return
    from confprobench_hf.report import calibrator_tables, terminal

    terminal.show(calibrator_tables.sentences(results), calibrator_tables.tables(results))
