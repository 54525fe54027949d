"""The results of `score` as a few plain sentences."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from confprobench_hf.analysis.cautions import FEW, counted
from confprobench_hf.report.wording import percent, value, with_span

Results = Mapping[str, Any]


def sentences(results: Results, *, warnings: bool = True) -> list[str]:
    """What was judged, the results' `warnings` unless they are shown elsewhere, and what the figures say."""
    about_task = {"steps": _steps, "score": _score, "pairwise": _pairwise}[results["task"]]
    return [
        _sample(results),
        *(results["warnings"] if warnings else ()),
        *about_task(results),
        *_calibration(results),
        *_robustness(results),
    ]


def _values(figures: Results) -> dict[str, Any]:
    return {name: entry["value"] for name, entry in figures.items()}


def _sample(results: Results) -> str:
    sample, provenance = results["sample"], results["provenance"]
    text = f"{counted(sample['rows'], 'prediction')} on {counted(sample['problems'], 'problem')}"
    text += f" from {provenance['source']}"
    if provenance.get("confidence"):
        text += f", with {provenance['confidence']} confidence"
    if 0 < sample["unlabelled"] < sample["originals"]:
        text += f"; {sample['unlabelled']:,} of the {sample['originals']:,} originals have no label"
    return f"{text}{'; none failed' if results['counts']['ok'] == sample['rows'] else ''}."


def _steps(results: Results) -> Iterator[str]:
    metrics, constant = results["metrics"], results["baselines"]["constant"]
    got = _values(metrics)
    if got["auroc"] is None:
        return
    if results["near_chance"] is False and got["auroc"] > 0.5:
        yield f"It tells right steps from wrong ones better than chance: AUROC {with_span('auroc', metrics)}."
    yield (
        f"It calls {percent(got['called_right'])} of steps right, where {percent(got['base_rate'])} are, "
        f"and catches {percent(got['detection_rate'])} of the wrong ones."
    )
    if got["overall"] is not None:
        comparison = ""
        if metrics["overall"]["low"] is not None:
            above, below = (constant["overall"]["value"] < metrics["overall"][end] for end in ("low", "high"))
            comparison = (
                ", which is lower" if above else ", within this judge's interval" if below else ", which is higher"
            )
        yield (
            f"Its mean of CRS, CSS and CCS is {value('overall', metrics)}. A constant judge, which gives every step "
            f"the base rate, gets {value('overall', constant)}{comparison}."
        )
    types = results["breakdowns"].get("error_type", {})
    gaps = {name: each for name, each in types.items() if each["mean_p_wrong"]["n"] >= FEW and "delta_p" in each}
    if len(gaps) > 1 and not results["near_chance"]:
        weakest, *_, strongest = sorted(gaps, key=lambda name: gaps[name]["delta_p"]["value"])
        high, low = gaps[weakest]["delta_p"]["high"], gaps[strongest]["delta_p"]["low"]
        if high is not None and low is not None and high < low:
            yield (
                f"It is least sensitive to {weakest} errors (p falls by {value('delta_p', gaps[weakest])}) "
                f"and most to {strongest} errors ({value('delta_p', gaps[strongest])})."
            )


def _score(results: Results) -> Iterator[str]:
    metrics, constant = results["metrics"], results["baselines"]["constant"]
    got = _values(metrics)
    if got["exact"] is not None:
        yield (
            f"It matches the human rating on {percent(got['exact'])} of rows and is off by {value('mae', metrics)} on "
            f"average. Always giving the median rating gets {percent(constant['exact']['value'])} and "
            f"{value('mae', constant)}."
        )
    if (low := metrics["bias"]["low"]) is not None and not low <= 0 <= metrics["bias"]["high"]:
        yield f"It rates {abs(got['bias']):.2f} {'higher' if got['bias'] > 0 else 'lower'} than people do, on average."
    conformal = results["conformal"]
    if conformal is None:
        yield f"There are no conformal intervals: {results['conformal_reason']}."
    elif conformal["coverage"] is not None and conformal["width"] is not None:
        yield (
            f"Its {1 - conformal['alpha']:.0%} conformal intervals hold {percent(conformal['coverage'])} of held-out "
            f"ratings and are {conformal['width']:.2f} wide on the scale 1..{conformal['scale']}; with no judge they "
            f"are {conformal['no_judge']['width']:.2f} wide."
        )


def _pairwise(results: Results) -> Iterator[str]:
    metrics, baselines = results["metrics"], results["baselines"]
    got = _values(metrics)
    if got["accuracy"] is not None:
        others = f"Always giving the commonest label gets {percent(baselines['constant']['accuracy']['value'])}"
        if "longer" in baselines:
            others += f", and always choosing the longer response {percent(baselines['longer']['accuracy']['value'])}"
        yield f"It agrees with the label in {percent(got['accuracy'])} of verdicts. {others}."
    if got["swap_consistency"] is None:
        yield "No pair has a usable verdict in both orders, so swap consistency is unknown."
        return
    text = f"It gives the same verdict in both orders for {percent(got['swap_consistency'])} of pairs"
    first = metrics["prefers_first"]
    if first["low"] is not None and not first["low"] <= 0.5 <= first["high"]:
        place, share = ("first", first["value"]) if first["value"] > 0.5 else ("second", 1 - first["value"])
        text += f", and favours the response shown {place} ({percent(share)} of its choices)"
    yield f"{text}."
    if got["prefers_longer"] is not None and got["label_prefers_longer"] is not None:
        yield (
            f"It chooses the longer response {percent(got['prefers_longer'])} of the time, "
            f"and the labels do {percent(got['label_prefers_longer'])} of the time."
        )


def _calibration(results: Results) -> Iterator[str]:
    metrics, calibrated = results["metrics"], results["baselines"]["calibrated"]
    if calibrated is None:
        return
    chance = f"a perfectly calibrated judge would get about {value('ece', calibrated)} at this size"
    if metrics["ece"]["value"] <= calibrated["ece"]["high"] + 1e-9 or metrics["ece"]["low"] == 0:
        yield f"Its ECE of {value('ece', metrics)} does not show that it is miscalibrated: {chance}."
    else:
        mean = percent(metrics["mean_confidence"]["value"])
        yield f"It is miscalibrated, with an ECE of {value('ece', metrics)} at a mean confidence of {mean}; {chance}."


def _robustness(results: Results) -> Iterator[str]:
    metrics, floor = results["metrics"], results["baselines"]["noise_floor"]
    if metrics["crs"]["value"] is None:
        return
    yield (
        f"A perturbation moves its confidence by {value('mean_change', metrics)} on average, "
        f"and changes {percent(metrics['flip_rate']['value'])} of its verdicts."
    )
    if (changed := metrics["changed_share"]["value"]) not in (None, 0, 1):
        yield (
            f"The perturbations changed {percent(changed)} of the {'steps' if results['task'] == 'steps' else 'rows'}; "
            f"on those alone, CRS is {with_span('crs_changed', metrics)}."
        )
    if floor and floor["crs"]["value"] is not None:
        text = f"Judging the same input twice moves it by {value('mean_change', floor)} (CRS {value('crs', floor)})"
        high, low = floor["mean_change"]["high"], metrics["mean_change"]["low"]
        drowned = high and low is not None and high >= low
        yield text + (", so the perturbations' effect cannot be told from that noise." if drowned else ".")
