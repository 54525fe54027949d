"""`confprobench run`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from confprobench_hf import api
from confprobench_hf.cli import options


def _option(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar)


def command(
    model: Annotated[str, _option("A Hub id, a local folder, or a server's name for its model.", metavar="ID")],
    data: Annotated[
        str, _option("A dataset folder, a file of problems, or a source's name.", metavar="DIR|FILE|NAME")
    ] = "generated",
    out: Annotated[Path | None, _option("The run folder. Default: one under runs/.", metavar="RUN")] = None,
    name: Annotated[str | None, _option("The judge's name in results. Default: the model's.")] = None,
    task: Annotated[str | None, _option("Default: told from the data.", metavar="steps|score|pairwise")] = None,
    confidence: Annotated[
        str | None, _option("How confidence is obtained. Default: logprob.", metavar="logprob|verbal|sampled")
    ] = None,
    configs: Annotated[str | None, _option("Judge only these configs, and original.", metavar="A,B")] = None,
    limit: Annotated[int | None, _option("Judge a stratified sample of this many rows, with their variants.")] = None,
    seed: options.Seed = 0,
    dry_run: Annotated[bool, _option("Count requests and tokens, and ask nothing.", "--dry-run")] = False,
    noise_floor: Annotated[bool, _option("Judge up to 50 rows twice where answers can vary.")] = True,
    prompt: Annotated[Path | None, _option("Replace the built-in prompt.", metavar="FILE")] = None,
    preset: Annotated[str | None, _option("A model's own format and decoding.", metavar="truthfuljudge")] = None,
    hide_answer: Annotated[bool, _option("Do not show the reference answer.", "--hide-answer")] = False,
    constrain: Annotated[bool, _option("Force written replies into the expected format.", "--constrain")] = False,
    parse_retries: Annotated[int, _option("How often an unreadable reply is asked for again.")] = 2,
    samples: Annotated[int, _option("How many replies --confidence sampled counts.")] = 8,
    scale: Annotated[int, _option("Scores run from 1 to K.", metavar="K")] = 5,
    rubric: Annotated[str | None, _option("What to judge by.", metavar="FILE|TEXT")] = None,
    reasoning: Annotated[bool, _option("Let the judge reason before its score or verdict.", "--reasoning")] = False,
    both_orders: Annotated[bool, _option("Judge each pair in both orders.", "--both-orders/--one-order")] = True,
    ties: Annotated[bool, _option("Offer a pairwise judge the tie.")] = True,
    thinking: Annotated[str | None, _option("Switch a thinking model's thinking.", metavar="on|off")] = None,
    temperature: Annotated[float | None, _option("Default: 0, or 1 for --confidence sampled.")] = None,
    top_p: Annotated[float | None, _option("Nucleus sampling.")] = None,
    max_tokens: Annotated[int | None, _option("The longest reply, thinking included.")] = None,
    backend: Annotated[
        str | None, _option("Default: openai with --base-url, else transformers.", metavar="transformers|openai|vllm")
    ] = None,
    revision: Annotated[str | None, _option("The model's branch, tag or commit.")] = None,
    dtype: Annotated[str, _option("auto is float32 on a CPU.", metavar="auto|float32|bfloat16|float16")] = "auto",
    max_image_size: Annotated[int | None, _option("The longest edge that the model receives.", metavar="PX")] = None,
    trust_remote_code: Annotated[bool, _option("Run the model's own code.", "--trust-remote-code")] = False,
    device: Annotated[str | None, _option("Default: CUDA or MPS where present.")] = None,
    device_map: Annotated[str | None, _option("Spread a large model over GPUs, as in auto.")] = None,
    batch_tokens: Annotated[int | None, _option("The most tokens in one forward pass.")] = None,
    tensor_parallel: Annotated[int, _option("How many GPUs vLLM uses.")] = 1,
    base_url: Annotated[str | None, _option("An OpenAI-compatible server.", metavar="URL")] = None,
    api_key_env: Annotated[str, _option("The variable that holds its key.", metavar="NAME")] = "OPENAI_API_KEY",
    extra_body: Annotated[str | None, _option("More fields for each request.", metavar="JSON")] = None,
    workers: Annotated[int, _option("How many requests a server has at once.")] = 8,
    rate_limit: Annotated[float | None, _option("The most requests a minute, for each process.")] = None,
    timeout: Annotated[float, _option("Seconds to wait for a server's reply.")] = 300.0,
    retries: Annotated[int, _option("How often a failed request is sent again.")] = 10,
    column: options.Columns = None,
    labels: options.Labels = None,
    source_revision: options.SourceRevision = None,
    source_path: options.SourcePath = None,
    image_root: options.ImageRoot = None,
    allow_outside: options.AllowOutside = False,
    allow_urls: options.AllowUrls = False,
    json: options.Json = False,
) -> None:
    """Judge a dataset, score the judge and write the report. The same command again resumes."""
    arguments = {key: value for key, value in locals().items() if key not in ("column", "json")}
    results = api.run(**arguments, columns=options.column_map(column))
    if not results:
        return
    if json:
        options.print_json(results)
    elif dry_run:
        _show_estimate(results)
    else:
        from confprobench_hf.report import score_tables, summary, terminal

        terminal.show(summary.sentences(results), score_tables.tables(results))


def _show_estimate(counts: dict[str, Any]) -> None:
    print(
        "{rows:,} rows need {requests:,} requests ({repeat_requests:,} of them for the noise floor), "
        "with {images:,} images.\nThat is about {prompt_tokens:,} prompt tokens and at most "
        "{max_completion_tokens:,} completion tokens, before any retry.".format(**counts)
    )
