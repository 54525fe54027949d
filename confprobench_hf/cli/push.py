"""`confprobench push`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from confprobench_hf.cli import options

_MOST_FILES = 12


def command(
    target: Annotated[str, Argument(help="A dataset folder, a run folder, space, metrics, crs, css, ccs or rsg.")],
    repo: Annotated[
        str | None, Option(help="The repository; for metrics, the namespace. Default: a name in your own.")
    ] = None,
    public: Annotated[bool, Option("--public", help="Publish openly. Without it, everything is private.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List what would be sent, and send nothing.")] = False,
    export: Annotated[Path | None, Option(metavar="DIR", help="Write the files here instead of uploading.")] = None,
    model_card: Annotated[
        str | None, Option(metavar="MODEL|FILE.md", help="Only add a run's figures to this model's card.")
    ] = None,
    data: Annotated[Path | None, Option(metavar="DIR", help="The dataset that the Space shows.")] = None,
    run: Annotated[list[Path] | None, Option(help="A run for the Space's leaderboard. Repeatable.")] = None,
    model: Annotated[list[str] | None, Option(help="A judge that the Space offers. Repeatable.")] = None,
    common: Annotated[bool, Option("--common", help="Rank runs of different data on their common rows.")] = False,
    as_json: options.Json = False,
) -> None:
    """Upload a dataset, a run's results, the metrics or the Space to the Hub."""
    from confprobench_hf import api

    result = api.push(
        target,
        repo,
        public=public,
        dry_run=dry_run,
        export=export,
        model_card=model_card,
        data=data,
        runs=run or (),
        models=model or (),
        common=common,
    )
    if as_json:
        options.print_json(result)
        return
    for push in result["pushes"]:
        _show(push, dry_run)


def _show(push: dict[str, Any], dry_run: bool) -> None:
    verb = ("Would write" if dry_run else "Wrote") if "path" in push else "Would push" if dry_run else "Pushed"
    visibility = {True: " (private)", False: " (public)", None: ""}[push["private"]]
    print(f"{verb} {push['kind']} to {push.get('path') or push['url'] or push['repo']}{visibility}")
    for model in push.get("model_index", ()):
        for figure in model["results"][0]["metrics"]:
            print(f"  {figure['name']}: {figure['value']}")
    sizes = push.get("files", {})
    if dry_run or len(sizes) <= _MOST_FILES:
        for name, size in sizes.items():
            print(f"  {size:>12,}  {name}")
    if sizes:
        print(f"  {sum(sizes.values()):>12,}  bytes in {len(sizes)} files")
