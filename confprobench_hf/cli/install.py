"""`confprobench install`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from confprobench_hf.cli import options


def command(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="A dataset folder. Default: ./confprobench")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Make the dataset and the metrics load by their bare names from any directory."""
    from confprobench_hf import api

    installed = api.install(folder)
    if as_json:
        options.print_json(installed)
        return
    print("These now work from any directory:")
    for config in installed["dataset"]["rows"] if installed["dataset"] else ():
        print(f'  datasets.load_dataset("confprobench", "{config}")')
    for name in installed["metrics"]:
        print(f'  evaluate.load("{name}")')
