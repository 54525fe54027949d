"""`build`: make a dataset folder from a source."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from confprobench_hf import hub, sources
from confprobench_hf.backends.base import BackendSettings
from confprobench_hf.dataset import write_dataset
from confprobench_hf.dataset.staging import check_destination
from confprobench_hf.errors import InputError
from confprobench_hf.perturb import Perturber, PerturbSettings
from confprobench_hf.schema import CONFIGS, ORIGINAL, Source

if TYPE_CHECKING:
    import datasets


def build(
    source: str | Path | datasets.Dataset | Source = "generated",
    *,
    out: str | Path = "confprobench",
    task: str | None = None,
    size: int | None = None,
    seed: int = 0,
    configs: str | Sequence[str] = CONFIGS,
    design: str = "all",
    noise: float | None = None,
    scale: float | None = None,
    rotation: float | None = None,
    small_rotation: float | None = None,
    rewriter: str = "rules",
    entailment: str | None = None,
    backend: str | None = None,
    base_url: str | None = None,
    api_key_env: str | None = None,
    revision: str | None = None,
    dtype: str | None = None,
    device: str | None = None,
    trust_remote_code: bool = False,
    columns: Mapping[str, str] | None = None,
    labels: str | None = None,
    source_revision: str | None = None,
    source_path: str | Path | None = None,
    image_root: str | Path | None = None,
    allow_outside: bool = False,
    allow_urls: bool = False,
    license: str | None = None,
    credit: str | None = None,
    workers: int | None = None,
) -> dict[str, Any]:
    """Perturb a source's problems, and write them as a folder that `load_dataset` and `run` read.

    Args:
        source: `generated`, a public dataset's name, a file of problems, a `datasets.Dataset` or a `Source`.
        out: The folder. It must be new, empty, or an earlier dataset folder, which is replaced.
        task: `steps`, `score` or `pairwise`. None tells it from the columns.
        size: How many problems to generate, or how many rows to sample. None takes the source's default.
        seed: The seed of the problems, the sample and the perturbations.
        configs: The configs to build, as a list or separated by commas. `original` is always built.
        design: `all` gives a row every perturbation that applies to it; `paper` gives it one, in equal thirds.
        noise, scale, rotation, small_rotation: The strengths of the image perturbations. None takes the default.
        rewriter: `rules`, or the language model that proposes rewrites.
        entailment: A Hub NLI model that each rewrite must pass in both directions.
        backend, base_url, api_key_env, revision, dtype, device, trust_remote_code: How to reach the `rewriter`
            model; they mean what they do in `run`.
        columns: The source's names for our columns, as in `{"question": "prompt"}`.
        labels: What the source's step labels mean, where they are ambiguous.
        source_revision: The Hub revision of a public source.
        source_path: A local copy of a public source.
        image_root: The folder that image paths start from, if not the file's own.
        allow_outside: Let image paths leave that folder.
        allow_urls: Fetch images that are given as URLs.
        license: A Hub licence identifier for the card, where the source states none.
        credit: Whom the card credits, beside any credit that the source has.
        workers: How many processes perturb rows. None chooses by cores and size; the rows are the same.

    Returns:
        `path`, `task`, `content_hash`, `rows` (a count for each config), `left_out` (a reason for each config
        without rows) and `provenance`.
    """
    check_destination(Path(out))
    names = [name.strip() for name in configs.split(",")] if isinstance(configs, str) else configs
    settings = PerturbSettings(
        seed=seed,
        configs=tuple(name for name in names if name != ORIGINAL),
        **_given(design=design, noise=noise, scale=scale, rotation=rotation, small_rotation=small_rotation),
    )
    model = _rewriter(
        rewriter,
        _given(
            backend=backend,
            base_url=base_url,
            api_key_env=api_key_env,
            revision=revision,
            dtype=dtype,
            device=device,
            trust_remote_code=trust_remote_code or None,
        ),
    )
    options = sources.ReadOptions(
        columns=columns or {},
        revision=source_revision,
        allow_outside=allow_outside,
        allow_urls=allow_urls,
        labels=labels,
        path=source_path,
        image_root=image_root,
    )
    loaded = _credited(sources.load(source, task=task, size=size, seed=seed, options=options), license, credit)
    if model == "rules" and entailment is None:
        perturber = Perturber(settings, loaded.problems)
    else:
        from confprobench_hf.api.rewriting import make_perturber

        perturber = make_perturber(settings, loaded.problems, rewriter=model, entailment=entailment)
    folder = write_dataset(loaded, perturber, out, workers)
    hub.refresh(folder)
    return folder.summary()


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _rewriter(name: str, options: dict[str, Any]) -> str | BackendSettings:
    if name != "rules":
        backend = options.pop("backend", "openai" if "base_url" in options else "transformers")
        return BackendSettings(backend=backend, model=name, **options)
    if options:
        flag = "--" + next(iter(options)).replace("_", "-")
        raise InputError(f"{flag} is for a model that rewrites the steps. Add --rewriter MODEL, or leave {flag} out.")
    return name


def _credited(source: Source, license: str | None, credit: str | None) -> Source:
    if license and not re.fullmatch(r"[\w.+-]+", license):
        raise InputError(f"--license {license!r} is not a Hub identifier. Give one such as cc-by-4.0, mit or other.")
    if license and source.license and license.lower() != source.license:
        raise InputError(f"{source.name} is under {source.license}, which its variants keep. Leave --license out.")
    return replace(
        source,
        license=license.lower() if license else source.license,
        credit=" ".join(filter(None, (source.credit, credit))) or None,
    )
