"""`run`: judge a dataset, score the judge, and write the report."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from confprobench_hf import sources
from confprobench_hf.api.reporting import report_run
from confprobench_hf.backends import BackendSettings
from confprobench_hf.errors import InputError
from confprobench_hf.runner.data import select
from confprobench_hf.runner.launch import Launch
from confprobench_hf.runner.ranks import Ranks
from confprobench_hf.store.identity import digest
from confprobench_hf.tasks import TaskSettings

if TYPE_CHECKING:
    import datasets

log = logging.getLogger(__name__)


def run(
    model: str | Path | Callable[..., Any],
    data: str | Path | datasets.Dataset = "generated",
    *,
    out: str | Path | None = None,
    name: str | None = None,
    task: str | None = None,
    confidence: str | None = None,
    configs: str | Sequence[str] | None = None,
    limit: int | None = None,
    seed: int = 0,
    dry_run: bool = False,
    noise_floor: bool = True,
    prompt: str | Path | None = None,
    preset: str | None = None,
    hide_answer: bool = False,
    constrain: bool = False,
    parse_retries: int = TaskSettings.parse_retries,
    samples: int = TaskSettings.samples,
    scale: int = TaskSettings.scale,
    rubric: str | Path | None = None,
    reasoning: bool = False,
    both_orders: bool = True,
    ties: bool = True,
    thinking: bool | str | None = None,
    temperature: float | None = None,
    top_p: float | None = None,
    max_tokens: int | None = None,
    backend: str | None = None,
    revision: str | None = None,
    dtype: str = "auto",
    max_image_size: int | None = None,
    trust_remote_code: bool = False,
    device: str | None = None,
    device_map: str | None = None,
    batch_tokens: int | None = None,
    tensor_parallel: int = 1,
    base_url: str | None = None,
    api_key_env: str = BackendSettings.api_key_env,
    extra_body: str | Mapping[str, Any] | None = None,
    workers: int = BackendSettings.workers,
    rate_limit: float | None = None,
    timeout: float = BackendSettings.timeout,
    retries: int = BackendSettings.retries,
    columns: Mapping[str, str] | None = None,
    labels: str | None = None,
    source_revision: str | None = None,
    source_path: str | Path | None = None,
    image_root: str | Path | None = None,
    allow_outside: bool = False,
    allow_urls: bool = False,
) -> dict[str, Any]:
    """Judge `data` with `model`, score the judge and write the report. The same call again resumes the run.

    Args:
        model: A Hub id, a local folder, a server's name for its model, or a function of your own.
        data: A dataset folder (local or on the Hub), a file of problems, a source's name or a `datasets.Dataset`.
        out: The run folder. None takes one under `runs/` that is named after the model and the settings.
        name: The judge's name in results. None takes the model's.
        task: `steps`, `score` or `pairwise`. None tells it from the data.
        confidence: `logprob`, `verbal` or `sampled`. None takes `logprob`, or with a preset, `verbal`.
        configs: The configs to judge, as a list or separated by commas. `original` is always judged.
        limit: Judge a seeded, stratified sample of this many rows, each with all its variants.
        seed: The seed of generated problems, perturbations, the sample and the model's sampling.
        dry_run: Ask nothing, and return the counts of what would be asked.
        noise_floor: Judge up to 50 rows twice, if the judge can answer one request in two ways.
        prompt: A file that replaces the built-in prompt.
        preset: `truthfuljudge`, for that model's input, reply format and decoding.
        hide_answer: Do not show the judge the reference answer.
        constrain: Force written replies into the format that the parser reads.
        parse_retries: How often an unreadable reply is asked for again.
        samples: How many replies `sampled` counts.
        scale: The top of the score task's scale, which starts at 1.
        rubric: What to judge by: a file, or the text itself.
        reasoning: Let the judge reason before its score or verdict.
        both_orders: Judge each pair in both orders.
        ties: Offer a pairwise judge the tie.
        thinking: Switch a thinking model's thinking `on` or `off`. None leaves it to the model.
        temperature, top_p, max_tokens: Decoding. None takes the confidence mode's or the preset's default.
        backend: `transformers`, `openai` or `vllm`. None takes `openai` with a `base_url`, else `transformers`.
        revision, dtype, trust_remote_code, device, device_map: How a local model is loaded.
        max_image_size: The longest edge, in pixels, of what the vision encoder receives.
        batch_tokens: The most tokens in one forward pass of the `transformers` back end.
        tensor_parallel: How many GPUs the `vllm` back end spreads the model over.
        base_url: The address of an OpenAI-compatible server.
        api_key_env: The environment variable that holds its key.
        extra_body: More fields for each request, as a dict or as JSON.
        workers, rate_limit, timeout, retries: Requests at once, requests a minute, seconds to wait, and more tries.
        columns, labels, source_revision, source_path, image_root, allow_outside, allow_urls: As in `build`.

    Returns:
        What `score` returns. A dry run returns `rows`, `requests` (with `repeat_requests` among them), `images`,
        `prompt_tokens` and `max_completion_tokens`. Every rank but the first returns an empty dict.
    """
    _check_ranges(
        {"seed": seed, "retries": retries},
        {
            "max-image-size": max_image_size,
            "batch-tokens": batch_tokens,
            "tensor-parallel": tensor_parallel,
            "workers": workers,
            "rate-limit": rate_limit,
            "timeout": timeout,
        },
    )
    judge = BackendSettings(
        backend="callable" if callable(model) else backend or ("openai" if base_url else "transformers"),
        model=getattr(model, "__name__", type(model).__name__) if callable(model) else str(model),
        function=model if callable(model) else None,
        revision=revision,
        dtype=dtype,
        max_image_size=max_image_size,
        trust_remote_code=trust_remote_code,
        device=device,
        device_map=device_map,
        batch_tokens=batch_tokens,
        tensor_parallel=tensor_parallel,
        base_url=base_url,
        api_key_env=api_key_env,
        extra_body=_json_object(extra_body),
        workers=workers,
        requests_per_minute=rate_limit,
        timeout=timeout,
        retries=retries,
    )
    if base_url and judge.backend != "openai":
        raise InputError(f"--base-url names a server, which --backend {judge.backend} ignores. Use --backend openai.")
    options = sources.ReadOptions(
        columns=columns or {},
        labels=labels,
        revision=source_revision,
        path=source_path,
        image_root=image_root,
        allow_outside=allow_outside,
        allow_urls=allow_urls,
    )
    selection = select(data, task=task, configs=configs, limit=limit, seed=seed, options=options)
    settings = TaskSettings(
        task=selection.task,
        confidence=confidence or ("verbal" if preset else "logprob"),
        prompt=None if prompt is None else _read_text(Path(prompt), "--prompt"),
        preset=preset,
        show_answer=not hide_answer,
        constrain=constrain,
        parse_retries=parse_retries,
        samples=samples,
        scale=scale,
        rubric=_rubric(rubric),
        reasoning=reasoning,
        both_orders=both_orders,
        ties=ties,
        thinking=_switch(thinking),
        temperature=temperature,
        top_p=top_p,
        max_tokens=max_tokens,
        seed=seed,
    )
    launch = Launch(data=selection, settings=settings, backend=judge, noise_floor=noise_floor)
    launch.check()
    folder = Path(out) if out is not None else _default_folder(launch.identity)
    if dry_run:
        return launch.estimate(folder)
    ranks = Ranks.join()
    if ranks.index:
        launch.follow(folder, ranks)
        return {}
    with launch.lead(folder, name, ranks) as finished:
        results = report_run(finished)
    log.info("The run is in %s, and its report is %s.", folder, finished.report_path)
    return results


def _default_folder(identity: Mapping[str, Any]) -> Path:
    model = re.sub(r"[^\w.-]+", "-", Path(identity["model"]).name).strip("-.")[:60] or "judge"
    return Path("runs", f"{model}-{identity['task']}-{digest(identity)[:8]}")


def _check_ranges(counts: Mapping[str, int], positive: Mapping[str, float | None]) -> None:
    for flag, count in counts.items():
        if count < 0:
            raise InputError(f"--{flag} is {count}. Give 0 or more.")
    for flag, value in positive.items():
        if value is not None and not value > 0:
            raise InputError(f"--{flag} is {value}. Give a value above 0.")


def _switch(thinking: bool | str | None) -> bool | None:
    if thinking not in (None, True, False, "on", "off"):
        raise InputError(f"--thinking is {thinking!r}. Give on or off.")
    return None if thinking is None else thinking in (True, "on")


def _json_object(value: str | Mapping[str, Any] | None) -> dict[str, Any]:
    try:
        parsed = json.loads(value if isinstance(value, str) else json.dumps(dict(value or {})))
    except (ValueError, TypeError):
        parsed = None
    if not isinstance(parsed, dict):
        raise InputError("""--extra-body is not a JSON object. Write it like '{"reasoning_effort": "low"}'.""")
    return parsed


def _read_text(path: Path, flag: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {flag} {path}: {error.strerror}. Give the path of a text file.") from None
    except UnicodeDecodeError:
        raise InputError(f"{flag} {path} is not UTF-8 text. Save it as UTF-8.") from None


def _rubric(rubric: str | Path | None) -> str | None:
    """What looks like a file's name must be one, or a mistyped path would be sent to the judge as the rubric."""
    if rubric is None:
        return None
    if isinstance(rubric, Path) or re.fullmatch(r"\S+|.{1,250}\.(txt|md)", rubric):
        return _read_text(Path(rubric), "--rubric")
    return rubric
