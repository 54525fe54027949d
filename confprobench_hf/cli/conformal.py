"""`confprobench conformal`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from confprobench_hf.cli.options import Columns, Json, Seed, column_map, print_json

Logprobs = Annotated[
    str | None,
    typer.Option(metavar="c1,..,cK", help="The columns with the log-probabilities of 1..K. Default: logprob_1, ..."),
]
Label = Annotated[str | None, typer.Option(metavar="COL", help="The column of human ratings. Default: score.")]
Prediction = Annotated[
    str | None, typer.Option(metavar="COL", help="The column of the judge's scores. Default: prediction.")
]
Group = Annotated[str | None, typer.Option(metavar="COL", help="The column of groups, such as tasks. Default: group.")]
Id = Annotated[str | None, typer.Option("--id", metavar="COL", help="The column to join files on. Default: id.")]
Alpha = Annotated[float, typer.Option(help="The share of human ratings that the intervals may miss.")]
Mondrian = Annotated[
    str | None,
    typer.Option(metavar="group|difficulty|label", help="Give each of these a threshold and a guarantee of its own."),
]
GroupFeature = Annotated[bool, typer.Option(help="Let the ordinal method use the group as a feature.")]
Scale = Annotated[int | None, typer.Option(metavar="K", help="The top score, for a table without log-probabilities.")]


def command(
    sources: Annotated[list[Path], typer.Argument(metavar="RUN|FILE...", help="Several are fused into one judge.")],
    logprobs: Logprobs = None,
    label: Label = None,
    prediction: Prediction = None,
    group: Group = None,
    id_: Id = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="ordinal, split, cqr, cqr_asymmetric, chr, r2ccp or ordinal_aps.")
    ] = "ordinal",
    alpha: Alpha = 0.1,
    seeds: Annotated[int, typer.Option(min=1, help="How many random splits to average over.")] = 10,
    seed: Seed = 0,
    mondrian: Mondrian = None,
    group_feature: GroupFeature = True,
    scale: Scale = None,
    column: Columns = None,
    json: Json = False,
) -> None:
    """Find the range that the human rating lies in, and where a score judge can only rank."""
    from confprobench_hf import api

    results = api.conformal(
        *sources,
        logprobs=logprobs,
        label=label,
        prediction=prediction,
        group=group,
        id=id_,
        method=method,
        alpha=alpha,
        seeds=seeds,
        seed=seed,
        mondrian=mondrian,
        group_feature=group_feature,
        scale=scale,
        columns=column_map(column),
    )
    if json:
        print_json(results)
        return
    from confprobench_hf.report import interval_tables, terminal

    terminal.show(interval_tables.sentences(results), interval_tables.tables(results))
