"""Where the figures would mislead a reader who was not told."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from confprobench_hf.analysis.breakdowns import MAX_GROUPS
from confprobench_hf.analysis.views import Analysis
from confprobench_hf.scoring.agreement import CONSTANT_JUDGE
from confprobench_hf.scoring.arrays import rounded

FEW = 30
_FEW_OF_A_TYPE = 10
_CLOSE = 0.15
_NAMES = {"auroc": "AUROC", "kappa": "Cohen's kappa", "pearson": "Pearson's r"}

Results = Mapping[str, Any]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _deciding(analysis: Analysis, metrics: Results) -> str | None:
    return next((name for name in analysis.chance if metrics[name]["low"] is not None), None)


def _never_varies(metrics: Results) -> bool:
    return bool(metrics.get("pearson", {}).get("reason") == CONSTANT_JUDGE)


def near_chance(analysis: Analysis, metrics: Results) -> bool | None:
    """Whether the judge's interval includes what guessing gets. None if there is no interval to tell by."""
    if _never_varies(metrics):
        return True
    name = _deciding(analysis, metrics)
    if name is None:
        return None
    low, high = rounded([metrics[name]["low"], metrics[name]["high"]])
    return bool(low <= analysis.chance[name] <= high)


def cautions(results: Results, analysis: Analysis, too_fine: Sequence[str]) -> list[str]:
    return [
        *_about_chance(results["metrics"], analysis),
        *_about_rows(results, analysis),
        *_about_sizes(results),
        *(f"There is no breakdown by {column}: it has more than {MAX_GROUPS} values." for column in too_fine),
        *results["provenance"].get("reading_notes", ()),
    ]


def _about_chance(metrics: Results, analysis: Analysis) -> Iterator[str]:
    if _never_varies(metrics):
        yield "This judge gives every row the same rating, so it is no better than chance."
    if name := _deciding(analysis, metrics):
        figure, chance = metrics[name], analysis.chance[name]
        seen = f"{_NAMES[name]} is {figure['value']:z.3f} (95% interval {figure['low']:z.3f} to {figure['high']:z.3f})"
        if near_chance(analysis, metrics):
            verb = "is" if abs(figure["value"] - chance) <= _CLOSE else "may be"
            yield (
                f"This judge {verb} near chance: {seen}, and guessing gets {chance:g}. "
                "Its robustness and calibration are no evidence that it can judge."
            )
        elif figure["high"] < chance:
            yield f"This judge is worse than chance: {seen}. Check that its output and the labels mean the same thing."
    swap, first = (metrics.get(name, {}).get("value") for name in ("swap_consistency", "prefers_first"))
    if swap is not None and first is not None and swap < 0.25 and abs(first - 0.5) < 0.2:
        yield "The two orders mostly disagree, yet no position is favoured. Are swapped rows mapped back?"


def _about_rows(results: Results, analysis: Analysis) -> Iterator[str]:
    sample, counts = results["sample"], results["counts"]
    if results["partial"]:
        yield (
            f"This run is partial: it has no judgment yet for {counted(results['unfinished'], 'row')} of the dataset. "
            "Run the same command again to finish it."
        )
    if failed := sample["rows"] - counts["ok"]:
        kinds = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count and status != "ok")
        yield f"The figures leave out {failed:,} of {counted(sample['rows'], 'prediction')} that failed ({kinds})."
    if orphans := sample["without_original"]:
        keys = " and ".join(("id", *analysis.keys))
        yield f"CRS leaves out {counted(orphans, 'perturbed row')} with no original of the same {keys}."
    if sample["originals"] and sample["unlabelled"] == sample["originals"]:
        yield f"No row has a `{analysis.truth}`, so the judge cannot be checked against people."


def _about_sizes(results: Results) -> Iterator[str]:
    metrics, problems = results["metrics"], results["sample"]["problems"]
    if 0 < problems < FEW:
        yield f"With only {counted(problems, 'problem')}, the intervals are rough."
    moved = metrics["accm"]["n"]
    if metrics["crs"]["value"] is not None and moved < FEW:
        yield (
            f"ACCM rests on {counted(moved, 'pair')} whose confidence moved, fewer than {FEW}, so CRS and its interval "
            "are unsteady. Go by the mean change."
        )
    types = results["breakdowns"].get("error_type", {})
    steps = {name: group["mean_p_wrong"]["n"] for name, group in types.items()}
    rare = [f"{name} ({count})" for name, count in steps.items() if 0 < count < _FEW_OF_A_TYPE]
    if rare and metrics["css"]["value"] is not None:
        yield f"CSS weighs all error types equally, even those with under {_FEW_OF_A_TYPE} steps: {', '.join(rare)}."
