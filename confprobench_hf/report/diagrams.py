"""What each diagram of a report shows. One that has nothing to show is left out."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from confprobench_hf.analysis.cautions import counted
from confprobench_hf.analysis.pairwise import CLASSES
from confprobench_hf.analysis.views import holds, numbers
from confprobench_hf.report import wording
from confprobench_hf.report.diagram import Bar, Bars, Diagram, Matrix, Points, Series
from confprobench_hf.report.outcomes import Outcomes
from confprobench_hf.schema import ORIGINAL
from confprobench_hf.scoring import curves
from confprobench_hf.scoring.arrays import Flags, Floats

Results = Mapping[str, Any]

_MOST_CLASSES = 7
_MOST_BARS = 24
_MOST_CONFIGS = 9
_FEWEST_JOINED = 5
_CURVE_POINTS = 200
_CELLS = 40


def calibration(outcomes: Outcomes, results: Results) -> Iterator[Diagram]:
    confidence, correct = outcomes.verdicts()
    if not confidence.size:
        return
    span, metrics = (_lowest(confidence), 1.0), results["metrics"]
    axes: dict[str, Any] = {"x_label": "Confidence", "y_label": "Share of verdicts that are right"}
    axes |= {"x_range": span, "y_range": (0, 1), "guide": span, "joined": True, "fewest_joined": _FEWEST_JOINED}
    yield Points(
        name="reliability",
        title="Reliability",
        caption=f"ECE {wording.with_span('ece', metrics)} on {counted(confidence.size, 'verdict')}. Below the dashed "
        "line, the judge is surer than it should be. A larger dot holds more verdicts, and one with under "
        f"{_FEWEST_JOINED} is not joined.",
        series=[_reliability(outcomes, confidence, correct)],
        **axes,
    )
    classes = {name: outcomes.verdicts(among) for name, among in _classes(outcomes).items()}
    series = [_reliability(outcomes, *each, name) for name, each in classes.items() if each[0].size]
    if 1 < len(series) <= _MOST_CLASSES:
        caption = "The same verdicts, split by the truth. Lines far apart show a lean towards one answer."
        if outcomes.task == "steps":
            right, wrong = (wording.value(name, metrics) for name in ("ece_right", "ece_wrong"))
            caption = f"ECE {right} on right steps and {wrong} on wrong ones. {caption}"
        yield Points(name="reliability_by_class", title="Reliability by class", caption=caption, series=series, **axes)
    yield _risk_coverage(confidence, correct)


def _lowest(confidence: Floats) -> float:
    return min(0.5, math.floor(10 * float(confidence.min()) + 1e-9) / 10)


def _classes(outcomes: Outcomes) -> dict[str, Flags]:
    frame = outcomes.frame
    if outcomes.task == "steps":
        return {"Right steps": numbers(frame, "label") == 1, "Wrong steps": numbers(frame, "label") == 0}
    if outcomes.task == "pairwise":
        return {f"Label {name}": holds(frame, "label", name) for name in CLASSES}
    whole = np.floor(numbers(frame, "score") + 0.5)
    return {f"Rated {rating:g}": whole == rating for rating in np.unique(whole[~np.isnan(whole)])}


def _reliability(outcomes: Outcomes, confidence: Floats, correct: Flags, label: str = "") -> Series:
    bins = curves.reliability(confidence, correct, outcomes.parameters.bins)
    return Series(bins.confidence.tolist(), bins.accuracy.tolist(), bins.count.tolist(), label)


def _risk_coverage(confidence: Floats, correct: Flags) -> Points:
    curve = curves.risk_coverage(confidence, correct)
    kept = np.unique(np.searchsorted(curve.coverage, np.linspace(0, 1, _CURVE_POINTS + 1)[1:]))
    overall, half = float(curve.risk[-1]), int(np.searchsorted(curve.coverage, 0.5))
    caption = f"Of all verdicts, {wording.percent(overall)} are wrong (dashed)."
    if curve.coverage[half] < 1:
        share, risk = (wording.percent(values[half]) for values in (curve.coverage, curve.risk))
        caption += f" Of the surest {share}, with a confidence of {curve.threshold[half]:.3g} or more, {risk} are."
    return Points(
        name="risk_coverage",
        title="Risk against coverage",
        caption=caption,
        x_label="Share of verdicts kept, surest first",
        y_label="Share of those that are wrong",
        series=[Series(curve.coverage[kept].tolist(), curve.risk[kept].tolist())],
        x_range=(0, 1),
        y_range=(0, min(1, max(0.05, 1.2 * float(curve.risk[kept].max())))),
        guide=(overall, overall),
        joined=True,
    )


def robustness(outcomes: Outcomes, results: Results) -> Iterator[Diagram]:
    pairs = outcomes.pairs.dropna(subset=["confidence", "confidence_after"])
    if pairs.empty:
        return
    span = (_lowest(pairs[["confidence", "confidence_after"]].to_numpy()), 1.0)
    for config, figures in list(results["breakdowns"].get("config", {}).items())[:_MOST_CONFIGS]:
        own = pairs[pairs["config"] == config]
        flipped = own["verdict"] != own["verdict_after"]
        if len(own):
            yield Points(
                name=f"confidence_{config}",
                title=f"Before and after: {config}",
                caption=f"CRS {wording.with_span('crs', figures)} on {counted(len(own), 'pair')}. On the dashed line, "
                "the confidence did not move. A larger dot holds more pairs.",
                x_label="Confidence on the original",
                y_label="Confidence on the variant",
                series=[_cloud(own[~flipped], span, "Same verdict"), _cloud(own[flipped], span, "Other verdict")],
                x_range=span,
                y_range=span,
                guide=span,
            )


def _cloud(pairs: pd.DataFrame, span: tuple[float, float], label: str) -> Series:
    """Pairs that lie close together become one point, so a diagram is as small for a million rows as for a thousand."""
    before, after = pairs["confidence"].to_numpy(float), pairs["confidence_after"].to_numpy(float)
    column, row = (np.rint((values - span[0]) / (span[1] - span[0]) * _CELLS) for values in (before, after))
    _, cell, counts = np.unique(column * (_CELLS + 1) + row, return_inverse=True, return_counts=True)
    x, y = ((np.bincount(cell, values) / counts).tolist() for values in (before, after))
    return Series(x, y, counts.tolist(), label)


def _bar(label: str, figure: Results, baseline: float | None = None) -> Bar:
    return Bar(label, figure["value"], _ends(figure), baseline)


def _ends(interval: Results | None) -> tuple[float, float] | None:
    return None if not interval or interval["low"] is None else (interval["low"], interval["high"])


def _extremes(bars: Sequence[Bar]) -> tuple[list[Bar], str]:
    """The bars in rising order, without the middle ones if there are too many, and a sentence that says so."""
    ordered, half = sorted(bars, key=lambda bar: bar.value), _MOST_BARS // 2
    if len(ordered) <= _MOST_BARS:
        return ordered, ""
    return ordered[:half] + ordered[-half:], f" These are the {half} lowest and the {half} highest of {len(ordered)}."


def sensitivity(results: Results) -> Iterator[Diagram]:
    gaps = {name: each.get("delta_p", {}) for name, each in results["breakdowns"].get("error_type", {}).items()}
    bars, remark = _extremes(
        [_bar(name.replace("_", " "), gap) for name, gap in gaps.items() if gap.get("value") is not None]
    )
    if bars:
        yield Bars(
            name="sensitivity",
            title="Sensitivity by error type",
            caption="How much less likely to be right the judge finds steps with each error than right steps, with "
            f"95% intervals. At 0 it does not notice the error.{remark}",
            x_label="Gap in p",
            bars=bars,
        )


def intervals(conformal: Results) -> Iterator[Diagram]:
    groups = conformal["groups"] or {"all rows": conformal}
    groups = {name: each for name, each in groups.items() if each["width"] is not None}
    bars, remark = _extremes(
        [Bar(name, g["width"], _ends(g["width_interval"]), g["no_judge"]["width"]) for name, g in groups.items()]
    )
    widest = conformal["scale"] - 1
    if bars:
        yield Bars(
            name="width_by_task",
            title="Width by task",
            caption="The mean width of the conformal interval in each group, with 95% intervals. Narrower is better, "
            f"and a diamond marks the width with no judge.{remark}",
            x_label="Width, in points of the scale",
            bars=bars,
            top=widest,
        )
    placed = [(name, each["width"], each["pearson"]) for name, each in groups.items() if each["pearson"] is not None]
    if len(placed) > 1:
        names, widths, correlations = zip(*placed, strict=True)
        yield Points(
            name="correlation_width",
            title="Correlation against width",
            caption="One dot for each group. At the top left its scores can be used; at the top right the judge "
            "ranks well, but its scores say little.",
            x_label="Width, in points of the scale",
            y_label="Pearson's r with the human rating",
            series=[Series(widths, correlations, names=names)],
            x_range=_around(widths, (0, widest), widest / 10),
            y_range=_around(correlations, (-1, 1), 0.1),
        )
    if total := sum(map(sum, conformal["confusion"])):
        yield Matrix(
            name="confusion",
            title="Confusion matrix",
            caption=f"{counted(total, 'row')}. To the right of the diagonal, the judge rates higher than people do.",
            x_label="The judge's score",
            y_label="Human rating",
            labels=[str(score) for score in range(1, conformal["scale"] + 1)],
            counts=conformal["confusion"],
        )


def _around(values: Sequence[float], limits: tuple[float, float], margin: float) -> tuple[float, float]:
    return max(limits[0], min(values) - margin), min(limits[1], max(values) + margin)


def position(outcomes: Outcomes, results: Results) -> Iterator[Diagram]:
    metrics = results["metrics"]
    fair = {"prefers_first": 0.5, "prefers_longer": metrics["label_prefers_longer"]["value"], "swap_consistency": 1.0}
    bars = [_bar(wording.label(name), metrics[name], fair[name]) for name in fair if metrics[name]["value"] is not None]
    if bars:
        yield Bars(
            name="position_bias",
            title="Position bias",
            caption="With 95% intervals. A diamond marks a judge with no bias, which prefers the first response half "
            "the time, the longer one as often as the labels do, and the same one in both orders.",
            x_label="Share",
            bars=bars,
            top=1,
        )
    frame = outcomes.frame
    judged, swapped = holds(frame, "config", ORIGINAL) & holds(frame, "status", "ok"), numbers(frame, "swapped") == 1
    given, turned = (frame.loc[judged & side, ["id", "verdict"]] for side in (~swapped, swapped))
    both = given.merge(turned, on="id", suffixes=("", "_swapped"))
    if len(both):
        counts = both.value_counts(["verdict", "verdict_swapped"]).to_dict()
        yield Matrix(
            name="both_orders",
            title="Verdicts in the two orders",
            caption=f"{counted(len(both), 'pair')}. Off the diagonal, the order changed the verdict. In row A and "
            "column B, the judge chose whichever response came first.",
            x_label="Verdict when B is shown first",
            y_label="Verdict when A is shown first",
            labels=CLASSES,
            counts=[[counts.get((first, second), 0) for second in CLASSES] for first in CLASSES],
        )
