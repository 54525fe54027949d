"""Options and output that several commands share."""

from __future__ import annotations

import json
from typing import Annotated, Any

import typer

from confprobench_hf.errors import InputError

Json = Annotated[bool, typer.Option("--json", help="Print the results as JSON, and nothing else.")]
Seed = Annotated[int, typer.Option(min=0, help="The seed of every random choice.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="OURS=THEIRS", help="Read one of our columns from another name. Repeatable."),
]


def column_map(pairs: list[str] | None) -> dict[str, str]:
    """Read the values of `--column`."""
    mapping = {}
    for pair in pairs or []:
        ours, _, theirs = pair.partition("=")
        if not ours.strip() or not theirs.strip():
            raise InputError(f"--column {pair!r} is not of the form ours=theirs, as in --column question=prompt.")
        mapping[ours.strip()] = theirs.strip()
    return mapping


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))
