"""The numbers behind diagrams, apart from drawing them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from confprobench_hf.scoring.arrays import Codes, Flags, Floats, rounded
from confprobench_hf.scoring.calibration import equal_width_bins


@dataclass(frozen=True)
class Reliability:
    """The bins that hold rows, in rising order. Each runs from `lower` (open) to `upper` (closed)."""

    lower: Floats
    upper: Floats
    count: Codes
    confidence: Floats
    accuracy: Floats


@dataclass(frozen=True)
class RiskCoverage:
    """Keeping the verdicts with a confidence of `threshold` or more keeps `coverage` of all, `risk` of them wrong."""

    threshold: Floats
    coverage: Floats
    risk: Floats


def reliability(confidence: Floats, correct: Flags, bins: int = 10) -> Reliability:
    """The reliability diagram, on the bins of the ECE."""
    used, position, count = np.unique(equal_width_bins(confidence, bins), return_inverse=True, return_counts=True)
    return Reliability(
        lower=used / bins,
        upper=(used + 1) / bins,
        count=count,
        confidence=np.bincount(position, confidence) / count,
        accuracy=np.bincount(position, correct) / count,
    )


def risk_coverage(confidence: Floats, correct: Flags) -> RiskCoverage:
    """One point for each distinct confidence, from the highest down: no threshold can part equal ones."""
    levels, position, count = np.unique(-rounded(confidence), return_inverse=True, return_counts=True)
    kept = np.cumsum(count)
    mistakes = np.cumsum(np.bincount(position, np.logical_not(correct)))
    return RiskCoverage(threshold=-levels, coverage=kept / max(confidence.size, 1), risk=mistakes / kept)
