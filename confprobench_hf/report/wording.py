"""How each figure is named and written for people."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

NONE = "–"
LABELS = {
    "overall": "Overall",
    "crs": "CRS",
    "css": "CSS",
    "ccs": "CCS",
    "ccr": "CCR",
    "accm": "ACCM",
    "sccr": "SCCR",
    "crs_changed": "CRS, changed only",
    "changed_share": "Share changed",
    "mean_change": "Mean change",
    "mean_p_change": "Mean change in p",
    "mean_score_change": "Mean change in score",
    "flip_rate": "Verdicts flipped",
    "delta_p": "Gap in p",
    "mean_p_right": "Mean p, right steps",
    "mean_p_wrong": "Mean p, wrong steps",
    "detection_rate": "Errors caught",
    "error_type_accuracy": "Type named",
    "error_type_accuracy_detected": "Type named, when caught",
    "ece": "ECE",
    "ece_right": "ECE, right steps",
    "ece_wrong": "ECE, wrong steps",
    "delta_ece": "Gap in ECE",
    "ece_equal_mass": "ECE, equal-mass bins",
    "brier": "Brier score",
    "mean_confidence": "Mean confidence",
    "auroc": "AUROC",
    "confidence_auroc": "AUROC of confidence",
    "accuracy": "Accuracy",
    "macro_f1": "Macro F1",
    "kappa": "Kappa",
    "called_right": "Steps called right",
    "base_rate": "Steps labelled right",
    "swap_consistency": "Swap consistency",
    "self_consistency": "Self-consistency",
    "prefers_first": "Prefers the first",
    "prefers_longer": "Prefers the longer",
    "label_prefers_longer": "Labels prefer the longer",
    "tie_rate": "Ties",
    "pearson": "Pearson's r",
    "exact": "Exact agreement",
    "within_one": "Within one",
    "mae": "MAE",
    "bias": "Bias",
}
_TIMES_100 = ("overall", "crs", "css", "ccs", "crs_changed")

Entry = Mapping[str, Any]


def label(name: str) -> str:
    plain = name.removesuffix("_averaged")
    return LABELS[plain] + ("" if plain == name else ", orders averaged")


def in_prose(name: str) -> str:
    text = label(name)
    text = text if text[1].isupper() or name in ("brier", "pearson") else text[0].lower() + text[1:]
    return f"the {text}" if text.startswith("mean") else "the overall score" if name == "overall" else text


def listed(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def scale_note(task: str) -> str:
    return "CRS, CSS and CCS are times 100, and Overall is their mean." if task == "steps" else "CRS is times 100."


def number(name: str, value: float | None) -> str:
    """CRS, CSS and CCS times 100, as the paper gives them; everything else as it is."""
    if value is None:
        return NONE
    return f"{100 * value:z.1f}" if name in _TIMES_100 else f"{value:z.3f}"


def value(name: str, figures: Mapping[str, Entry] | None) -> str:
    return number(name, (figures or {}).get(name, {}).get("value"))


def span(name: str, entry: Entry) -> str:
    if entry.get("low") is None:
        return NONE
    # A dash is shorter, but cannot stand beside a minus sign.
    return f"{number(name, entry['low'])}{' to ' if entry['low'] < 0 else '–'}{number(name, entry['high'])}"


def with_span(name: str, figures: Mapping[str, Entry]) -> str:
    entry = figures.get(name, {})
    return value(name, figures) + ("" if entry.get("low") is None else f" ({span(name, entry)})")


def percent(share: float) -> str:
    """Never rounds to none or to all."""
    text = f"{share:.0%}"
    if 0 < share < 1 and text in ("0%", "100%"):
        return "under 1%" if text == "0%" else "over 99%"
    return text
