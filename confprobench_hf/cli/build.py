"""`confprobench build`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Option

from confprobench_hf.cli import options


def command(
    source: Annotated[
        str, Option(help="generated, projudgebench, visualprocessbench, processbench, prmbench, ... or a file.")
    ] = "generated",
    out: Annotated[Path, Option(metavar="DIR", help="The dataset folder.")] = Path("confprobench"),
    task: Annotated[str | None, Option(help="steps, score or pairwise. Default: told from the columns.")] = None,
    size: Annotated[int | None, Option(min=1, help="How many problems to generate, or rows to sample.")] = None,
    seed: options.Seed = 0,
    configs: Annotated[str, Option(help="The configs to build.")] = "original,synonym,syntactic,image",
    design: Annotated[str, Option(help="all: every perturbation of each row. paper: one, in equal thirds.")] = "all",
    noise: Annotated[float | None, Option(help="The standard deviation of image noise; white is 1.")] = None,
    scale: Annotated[float | None, Option(help="The size of a scaled image inside its frame.")] = None,
    rotation: Annotated[float | None, Option(help="Degrees of rotation.")] = None,
    small_rotation: Annotated[float | None, Option(help="Degrees, where the text depends on direction.")] = None,
    rewriter: Annotated[str, Option(metavar="rules|MODEL", help="What proposes the rewrites.")] = "rules",
    entailment: Annotated[str | None, Option(metavar="MODEL", help="An NLI model that checks each rewrite.")] = None,
    backend: Annotated[str | None, Option(help="The rewriter's back end: transformers, openai or vllm.")] = None,
    base_url: Annotated[str | None, Option(metavar="URL", help="The rewriter's OpenAI-compatible server.")] = None,
    api_key_env: Annotated[str | None, Option(metavar="NAME", help="The variable that holds its key.")] = None,
    revision: Annotated[str | None, Option(help="The rewriter's Hub revision.")] = None,
    dtype: Annotated[str | None, Option(help="The rewriter's dtype.")] = None,
    device: Annotated[str | None, Option(help="The rewriter's device.")] = None,
    trust_remote_code: Annotated[bool, Option("--trust-remote-code", help="Run the rewriter's own code.")] = False,
    column: options.Columns = None,
    labels: options.Labels = None,
    source_revision: options.SourceRevision = None,
    source_path: options.SourcePath = None,
    image_root: options.ImageRoot = None,
    allow_outside: options.AllowOutside = False,
    allow_urls: options.AllowUrls = False,
    license: Annotated[str | None, Option(help="Your file's licence, as a Hub identifier such as cc-by-4.0.")] = None,
    credit: Annotated[str | None, Option(help="Whom the card credits for the rows and labels.")] = None,
    workers: Annotated[int | None, Option(min=1, help="Processes that perturb rows. Default: by cores.")] = None,
    as_json: options.Json = False,
) -> None:
    """Make a dataset folder: a source's problems and their perturbed variants."""
    arguments = {name: value for name, value in locals().items() if name not in ("column", "as_json")}
    from confprobench_hf import api

    built = api.build(**arguments, columns=options.column_map(column))
    if as_json:
        options.print_json(built)
        return
    print(f"Built {built['path']} ({built['task']}, content hash {built['content_hash'][:12]})")
    for config, count in built["rows"].items():
        print(f"  {config:<10} {count} {'row' if count == 1 else 'rows'}")
    for config, reason in built["left_out"].items():
        print(f"  {config:<10} left out. {reason}")
    for note in built["provenance"]["notes"]:
        print(f"Note: {note}")
