"""Options and output that several commands share."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from confprobench_hf.errors import InputError

Json = Annotated[bool, typer.Option("--json", help="Print the results as JSON, and nothing else.")]
Seed = Annotated[int, typer.Option(min=0, help="The seed of every random choice.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="OURS=THEIRS", help="Read one of our columns from another name. Repeatable."),
]
Labels = Annotated[
    str | None,
    typer.Option(
        "--labels",
        metavar="minus-wrong|minus-unscored|one-wrong",
        help="What step labels mean: -1 wrong and 0 unscored; 0 wrong and -1 unscored; or 1 wrong and 0 right.",
    ),
]
Probabilities = Annotated[
    str | None,
    typer.Option("--probabilities", metavar="fraction|percent", help="The scale of probabilities with no % sign."),
]
ConfidenceOf = Annotated[
    str | None,
    typer.Option(
        "--confidence-of",
        metavar="verdict|correct",
        help="What a table's confidence refers to: the judge's own verdict, or the step being right.",
    ),
]
AllowOutside = Annotated[bool, typer.Option("--allow-outside", help="Read images outside the data's folder.")]
AllowUrls = Annotated[bool, typer.Option("--allow-urls", help="Fetch images that are given as http(s) URLs.")]
ImageRoot = Annotated[
    Path | None, typer.Option("--image-root", help="The folder that image paths start from. Default: the file's.")
]
SourcePath = Annotated[
    Path | None, typer.Option("--source-path", help="A local copy of the public source, to read instead of the Hub.")
]
SourceRevision = Annotated[
    str | None, typer.Option("--source-revision", help="The branch, tag or commit of a source on the Hub.")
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
