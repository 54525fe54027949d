"""The results of `score` as tables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from confprobench_hf.report import wording
from confprobench_hf.report.table import Table
from confprobench_hf.report.wording import label, span, value, with_span

Results = Mapping[str, Any]

_MAIN = {
    "steps": ("crs", "css", "ccs", "overall", "auroc", "accuracy", "macro_f1", "brier", "ece", "error_type_accuracy"),
    "score": ("pearson", "exact", "within_one", "mae", "bias", "ece", "crs"),
    "pairwise": (
        *("accuracy", "kappa", "auroc", "ece", "brier", "swap_consistency", "prefers_first", "prefers_longer"),
        *("self_consistency", "accuracy_averaged", "crs"),
    ),
}
_ONLY_IF_DEFINED = ("error_type_accuracy", "self_consistency", "prefers_longer")
_IN_GROUPS = {
    "steps": ("crs", "css", "ccs", "auroc"),
    "score": ("pearson", "mae", "crs"),
    "pairwise": ("accuracy", "ece", "swap_consistency", "crs"),
}
_BASELINES = {"constant": "Constant", "first": "Always first", "longer": "Always longer"}
_CONSTANT = {"steps": "the base rate", "score": "the median rating", "pairwise": "the commonest label"}
_OWN_TABLES = ("config", "perturbation", "error_type")


def tables(results: Results, *, full: bool = False, group_by: Sequence[str] = ()) -> list[Table]:
    """The main tables and those of `group_by`; with `full`, also the other figures, breakdowns and the failures."""
    return [table for table in _tables(results, full, {name.strip().casefold() for name in group_by}) if table.rows]


def _tables(results: Results, full: bool, asked: set[str]) -> Iterator[Table]:
    metrics, task = results["metrics"], results["task"]
    main = [name for name in _MAIN[task] if name not in _ONLY_IF_DEFINED or metrics[name]["value"] is not None]
    partial = " (partial run)" if results["partial"] else ""
    yield _figures(results, "scores", f"Scores of {results['provenance']['name']}{partial}", main, full)
    yield _robustness(results, "config", full)
    yield _error_types(results)
    if full or "perturbation" in asked:
        yield _robustness(results, "perturbation", full)
    for column, groups in results["breakdowns"].items():
        if column not in _OWN_TABLES and (column.casefold() in asked or (full and len(groups) > 1)):
            yield _groups(results, column)
    if full:
        others = [name for name, entry in metrics.items() if name not in main and entry["value"] is not None]
        yield _figures(results, "details", "Other figures", others, full)
        rows = tuple((each["status"], each["reason"] or "", f"{each['rows']:,}") for each in results["failures"])
        yield Table("failures", "Commonest failures", ("Status", "Reason", "Rows"), rows)


def _figures(results: Results, stem: str, title: str, names: Sequence[str], full: bool) -> Table:
    metrics, family = results["metrics"], results["by_family"]
    columns = {
        "Figure": [label(name) for name in names],
        "Judge": [value(name, metrics) for name in names],
        "95% interval": [span(name, metrics[name]) for name in names],
    }
    if family:
        columns["By family"] = [span(name, family["metrics"][name]) for name in names]
    for key, heading in _BASELINES.items():
        if (full or key == "constant") and any(name in results["baselines"].get(key, ()) for name in names):
            columns[heading] = [value(name, results["baselines"][key]) for name in names]
    columns["n"] = [f"{metrics[name]['n']:,}" for name in names]
    columns["Failed"] = [f"{metrics[name]['failed']:,}" for name in names]
    undefined: dict[str, list[str]] = {}
    for name in names:
        if metrics[name]["value"] is None:
            undefined.setdefault(metrics[name]["reason"], []).append(label(name))
    notes = [
        wording.scale_note(results["task"]),
        f"The constant judge always gives {_CONSTANT[results['task']]}." if "Constant" in columns else "",
        f"Intervals resample problems; “by family” resamples the {family['families']} families." if family else "",
        *(f"{', '.join(labels)}: not defined, as {reason}." for reason, labels in undefined.items()),
    ]
    return Table(stem, title, tuple(columns), tuple(zip(*columns.values(), strict=True)), " ".join(filter(None, notes)))


def _robustness(results: Results, column: str, full: bool) -> Table:
    groups = dict(results["breakdowns"].get(column, {}))
    lines = list(groups.items())
    if column == "config" and len(groups) > 1:
        lines.append(("all", results["metrics"]))
    if column == "config" and (floor := results["baselines"]["noise_floor"]):
        lines.append(("noise floor", floor))
    sizes = ("Pairs", "Failed") if full else ("Failed",)
    parts = ["ccr", "accm", "sccr", "mean_change", *(["flip_rate"] if full else [])]
    if full and results["metrics"]["changed_share"]["value"] not in (None, 1):
        parts += ["changed_share", "crs_changed"]
    rows = tuple(
        (
            name,
            with_span("crs", figures),
            *(value(part, figures) for part in parts),
            *_sizes(figures["crs"])[-len(sizes) :],
        )
        for name, figures in lines
    )
    limits = results["parameters"]
    note = (
        f"CCR and SCCR are the shares of pairs whose confidence moved by more than {limits['change_threshold']:g} and "
        f"{limits['large_change_threshold']:g}; ACCM is the mean move of the first kind."
    )
    title = "Robustness" if column == "config" else "Robustness by kind of perturbation"
    header = (column.capitalize(), "CRS", *map(label, parts), *sizes)
    return Table(f"by_{column}", title, header, rows, note)


def _error_types(results: Results) -> Table:
    groups = results["breakdowns"].get("error_type", {}) if results["task"] == "steps" else {}
    parts = ["detection_rate"]
    if any(figures["error_type_accuracy"]["value"] is not None for figures in groups.values()):
        parts.append("error_type_accuracy")
    rows = tuple(
        (name, with_span("delta_p", each), *(value(part, each) for part in parts), *_sizes(each["detection_rate"]))
        for name, each in groups.items()
    )
    header = ("Error type", label("delta_p"), *map(label, parts), "Steps", "Failed")
    note = "The gap is the mean p of right steps minus that of these steps. CSS is the mean of the gaps."
    return Table("by_error_type", "Sensitivity by error type", header, rows, note)


def _groups(results: Results, column: str) -> Table:
    parts = _IN_GROUPS[results["task"]]
    counted = "exact" if results["task"] == "score" else "accuracy"
    rows = tuple(
        (name, *(with_span(part, figures) for part in parts), *_sizes(figures[counted]))
        for name, figures in results["breakdowns"][column].items()
    )
    heading = "number of images" if column == "n_images" else column
    stem = "".join(character if character.isalnum() else "_" for character in column)
    return Table(f"by_{stem}", f"By {heading}", (heading.capitalize(), *map(label, parts), "Labelled", "Failed"), rows)


def _sizes(entry: wording.Entry) -> tuple[str, str]:
    return f"{entry['n']:,}", f"{entry['failed']:,}"
