"""A run's results as the evaluation metadata of a model card."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import CommitOperationAdd, EvalResult, HfApi
from huggingface_hub.repocard_data import eval_results_to_model_index

from confprobench_hf.dataset.card import with_front_matter
from confprobench_hf.errors import InputError
from confprobench_hf.hub.upload import hub_errors

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\r?\n(.*?)^---[ \t]*\r?$", re.DOTALL | re.MULTILINE)
_FIGURES = {
    "steps": {"crs": "CRS", "css": "CSS", "ccs": "CCS", "auroc": "AUROC", "ece": "ECE"},
    "pairwise": {"accuracy": "Accuracy", "kappa": "Kappa", "ece": "ECE", "swap_consistency": "Swap consistency"},
    "score": {"pearson": "Pearson's r", "mae": "MAE"},
}
_CONFORMAL = {"coverage": "Interval coverage", "width": "Interval width", "rsg": "RSG"}


def model_index(results: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The value of a card's `model-index`. Figures are as in the results JSON: fractions, not times 100."""
    if results["partial"]:
        raise InputError("The run is partial, and a model card could not say so. Resume the run first.")
    origin, task = results["provenance"], results["task"]
    figures = [(key, name, results["metrics"].get(key, {}).get("value")) for key, name in _FIGURES[task].items()]
    figures += [(key, name, (results.get("conformal") or {}).get(key)) for key, name in _CONFORMAL.items()]
    entries = [
        EvalResult(
            task_type="llm-as-a-judge",
            task_name=f"Judging: {task}, {origin['confidence']} confidence",
            dataset_type="confprobench",
            dataset_name=f"ConfProBench (independent implementation): {origin['source']}",
            dataset_config=f"{task}-{origin['confidence']}",
            dataset_split="test",
            dataset_revision=origin["data_hash"],
            dataset_args={key: origin[key] for key in ("source_version", "seed", "rewriter")} | results["counts"],
            metric_type=key,
            metric_name=name,
            metric_value=round(value, 4),
        )
        for key, name, value in figures
        if value is not None
    ]
    return eval_results_to_model_index(origin["name"], entries) if entries else []


def with_results(card: str, index: list[dict[str, Any]], place: str) -> str:
    """A model card with our results in it. They replace earlier ones on the same data; all else stays."""
    found = _FRONT_MATTER.match(card)
    try:
        metadata = (yaml.safe_load(found[1]) if found else None) or {}
        (result,) = index[0]["results"]
        models = metadata["model-index"] = metadata.get("model-index") or index
        models[0]["results"] = [old for old in models[0].get("results") or () if _data(old) != _data(result)] + [result]
    except (yaml.YAMLError, AttributeError, KeyError, TypeError):
        raise InputError(f"The front matter of {place} is not valid. Correct it, then try again.") from None
    return with_front_matter(metadata, card[found.end() :] if found else card)


def propose(repo: str, index: list[dict[str, Any]], *, public: bool) -> dict[str, Any]:
    """Open a pull request that adds the results to a Hub model's card. Returns its `url`, and `private`."""
    with hub_errors(repo):
        api = HfApi()
        info = api.model_info(repo)
        if not info.private and not public:
            raise InputError(f"{repo} is public, and so would the pull request be. Add --public to go ahead.")
        card = ""
        if any(file.rfilename == "README.md" for file in info.siblings or ()):
            card = Path(str(api.hf_hub_download(repo, "README.md", revision=info.sha))).read_text(encoding="utf-8")
        commit = api.create_commit(
            repo,
            [CommitOperationAdd("README.md", with_results(card, index, f"the card of {repo}").encode())],
            commit_message="Add ConfProBench results",
            create_pr=True,
        )
    return {"url": commit.pr_url or commit.commit_url, "private": bool(info.private)}


def _data(result: Mapping[str, Any]) -> tuple[Any, ...]:
    return tuple(result["dataset"].get(key) for key in ("type", "config", "revision"))
