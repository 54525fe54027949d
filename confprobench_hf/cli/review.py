"""`confprobench review`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated

import typer

from confprobench_hf.cli import options


def command(
    dataset: Annotated[Path, typer.Argument(metavar="[DIR]", help="A dataset folder.")] = Path("confprobench"),
    out: Annotated[
        Path | None,
        typer.Option(help="The review folder (default: ./review); with --apply, the new dataset (default: in place)."),
    ] = None,
    apply: Annotated[
        Path | None, typer.Option(metavar="REVIEW", help="Apply the decisions in this review folder or table.")
    ] = None,
    configs: Annotated[str | None, typer.Option(metavar="A,B", help="Export only these configs.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Export a stratified sample of this many rows.")] = None,
    seed: options.Seed = 0,
    columns: options.Columns = None,
    as_json: options.Json = False,
) -> None:
    """Export originals and variants for a person to accept, reject or edit; then apply the decisions."""
    from confprobench_hf import api

    result = api.review(
        dataset, out=out, apply=apply, configs=configs, limit=limit, seed=seed, columns=options.column_map(columns)
    )
    if as_json:
        options.print_json(result)
    elif apply is None:
        print(f"Exported {result['changes']} changes. Read {result['page']}, fill in {result['decisions']}, then run:")
        print(f"  {shlex.join(['confprobench', 'review', str(dataset), '--apply', result['path']])}")
    else:
        counts = ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in result["review"].items())
        rows = ", ".join(f"{config} {count}" for config, count in result["rows"].items())
        print(f"Changes: {counts}.\nRows in {result['path']}: {rows}.")
