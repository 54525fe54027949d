"""`confprobench app`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Option


def command(
    data: Annotated[
        Path | None, Option(metavar="DIR", help="The dataset. Default: ./confprobench, or a few generated problems.")
    ] = None,
    run: Annotated[list[Path] | None, Option(help="A run for the leaderboard. Repeatable.")] = None,
    model: Annotated[
        list[str] | None, Option(help="A judge that visitors may try. Repeatable. Default: SmolVLM-256M.")
    ] = None,
    common: Annotated[bool, Option("--common", help="Rank runs of different data on their common rows.")] = False,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int | None, Option(min=1, max=65535, help="Default: the first free one from 7860.")] = None,
) -> None:
    """Browse a dataset, try a judge, get a report, see a leaderboard and review perturbations, in a browser."""
    from confprobench_hf import api

    api.app(data=data, runs=run or (), models=model or (), common=common, host=host, port=port)
