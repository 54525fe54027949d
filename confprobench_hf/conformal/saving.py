"""A calibrated predictor as plain JSON values, and back. The keys are part of the calibrator's file format."""

from __future__ import annotations

from typing import Any

import numpy as np

from confprobench_hf.conformal.features import Design
from confprobench_hf.conformal.models import Model
from confprobench_hf.conformal.predictor import Calibrated, ConformalPredictor, Fitted

_SETTINGS = ("method", "alpha", "mondrian", "group_feature", "break_ties", "seed")


def finite(values: Any) -> np.ndarray:
    numbers = np.array(values, dtype=float)
    if not np.isfinite(numbers).all():
        raise ValueError("a number is missing")
    return numbers


def to_json(predictor: ConformalPredictor) -> dict[str, Any]:
    fitted, calibrated = predictor.require_fitted(), predictor.require_calibrated()
    design, thresholds = fitted.design, calibrated.thresholds
    return {
        **{name: getattr(predictor, name) for name in _SETTINGS},
        "judges": fitted.judges,
        "scale": fitted.scale,
        "whole": fitted.whole,
        "grid": fitted.grid.tolist(),
        "groups": fitted.groups.tolist(),
        "levels": fitted.levels.tolist(),
        "centre": design.centre.tolist(),
        "spread": design.spread.tolist(),
        "directions": design.directions.tolist(),
        "feature_groups": design.groups.tolist(),
        "weights": [weights.tolist() for weights in fitted.model.weights],
        "biases": [biases.tolist() for biases in fitted.model.biases],
        "strata": calibrated.strata.tolist(),
        # JSON has no infinity.
        "thresholds": [[side if np.isfinite(side) else None for side in sides] for sides in thresholds.tolist()],
        "rows": calibrated.rows.tolist(),
        "needed": calibrated.needed.tolist(),
    }


def from_json(saved: dict[str, Any]) -> ConformalPredictor:
    """Raises KeyError, TypeError, IndexError or ValueError on anything that `to_json` did not write."""
    centre, spread, directions = (finite(saved[name]) for name in ("centre", "spread", "directions"))
    design = Design(centre, spread, directions, np.array(saved["feature_groups"]))
    model = Model(tuple(map(finite, saved["weights"])), tuple(map(finite, saved["biases"])))
    groups, levels = np.array(saved["groups"]), np.array(saved["levels"], dtype=str)
    fitted = Fitted(
        saved["judges"], saved["scale"], saved["whole"], finite(saved["grid"]), design, model, groups, levels
    )
    thresholds = np.nan_to_num(np.array(saved["thresholds"], dtype=float), nan=np.inf)
    strata, rows, needed = (np.array(saved[name]) for name in ("strata", "rows", "needed"))
    if thresholds.ndim != 2 or not 0 < len(strata) == len(thresholds) == len(rows) == len(needed):
        raise ValueError("the strata and their thresholds do not match")
    calibrated = Calibrated(strata, thresholds, rows, needed)
    predictor = ConformalPredictor(**{name: saved[name] for name in _SETTINGS}, fitted=fitted, calibrated=calibrated)
    # Arrays of the wrong shape fail here, and not on a user's rows.
    predictor.predict(np.zeros((1, fitted.judges, fitted.scale)), [""])
    return predictor
