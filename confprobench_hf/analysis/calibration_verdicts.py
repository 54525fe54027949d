"""The calibrator of a step or pairwise judge: better probabilities, and which verdicts to accept."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from confprobench_hf.conformal.acceptance import Promise, Verdicts, accepts, find_threshold
from confprobench_hf.conformal.points import mean_of
from confprobench_hf.conformal.recalibration import RECALIBRATIONS, Recalibration, recalibrate
from confprobench_hf.conformal.saving import finite
from confprobench_hf.errors import InputError
from confprobench_hf.schema import ORIGINAL, STATUSES
from confprobench_hf.scoring.calibration import equal_width_bins
from confprobench_hf.store.judged import Judged

DEFAULT_RECALIBRATION = "platt"
FOLDS = 5
CLASSES = {"steps": ("right", "wrong"), "pairwise": ("A", "B", "tie")}

_COLUMNS = {"steps": ("p_correct",), "pairwise": ("p_a", "p_b", "p_tie")}
_FIT_FOLDS = 2
_FEWEST_PROBLEMS = 10
_BINS = 10


def _distribution(frame: pd.DataFrame, task: str) -> tuple[np.ndarray, np.ndarray]:
    """Rows by classes, and which rows have one. The others are uniform."""
    given = frame[list(_COLUMNS[task])].to_numpy(dtype=float, na_value=np.nan)
    if task == "steps":
        given = np.column_stack([given, 1 - given])
    answered = (frame["status"] == "ok").to_numpy(dtype=bool) & ~np.isnan(given[:, :2]).any(axis=1)
    # A server may not have shown the probability of a tie.
    return np.where(answered[:, None], np.nan_to_num(given), 1 / given.shape[1]), answered


@dataclass(frozen=True, eq=False)
class VerdictRule:
    """What a step or pairwise judge's calibrator holds."""

    recalibration: Recalibration
    threshold: float | None
    """The calibrated confidence from which verdicts are accepted; None accepts none."""

    def to_json(self) -> dict[str, Any]:
        method, floor, curves = self.recalibration.method, self.recalibration.floor, self.recalibration.curves
        return {"method": method, "floor": floor, "curves": [c.tolist() for c in curves], "threshold": self.threshold}

    @classmethod
    def from_json(cls, saved: dict[str, Any], task: str) -> VerdictRule:
        if saved["method"] not in RECALIBRATIONS:
            raise ValueError(f"{saved['method']!r} is no method")
        recalibration = Recalibration(saved["method"], float(saved["floor"]), tuple(map(finite, saved["curves"])))
        # Curves of the wrong shape fail here, and not on a user's rows.
        recalibration(np.eye(len(CLASSES[task])))
        return cls(recalibration, None if saved["threshold"] is None else float(saved["threshold"]))

    def apply(self, judged: Judged) -> pd.DataFrame:
        frame, task = judged.predictions.reset_index(drop=True), judged.task
        given, answered = _distribution(frame, task)
        calibrated = np.where(answered[:, None], self.recalibration(given), np.nan)
        confidence = calibrated.max(axis=1)
        return frame[["id", "config", "step" if task == "steps" else "swapped"]].assign(
            **dict(zip(_COLUMNS[task], calibrated.T, strict=False)),
            verdict=np.where(answered, np.array(CLASSES[task], dtype=object)[calibrated.argmax(axis=1)], None),
            confidence=confidence,
            accepted=accepts(confidence, self.threshold),
            note=np.where(answered, "", "nothing from the judge"),
        )


@dataclass(frozen=True, eq=False)
class _Labelled:
    """Labelled original rows. Those that are not `answered` count against the share accepted, and in nothing else."""

    probabilities: np.ndarray
    answered: np.ndarray
    labels: np.ndarray
    problems: np.ndarray

    def take(self, rows: np.ndarray) -> _Labelled:
        return _Labelled(self.probabilities[rows], self.answered[rows], self.labels[rows], self.problems[rows])

    def verdicts(self, recalibration: Recalibration) -> Verdicts:
        calibrated = recalibration(self.probabilities)
        return Verdicts(calibrated.max(axis=1), calibrated.argmax(axis=1) != self.labels, self.problems)

    def folds(self, seed: int) -> np.ndarray:
        distinct, codes = np.unique(self.problems, return_inverse=True)
        return (np.random.default_rng(seed).permutation(len(distinct)) % FOLDS)[codes]


def _train(rows: _Labelled, method: str, promise: Promise | None, longest: int, seed: int) -> VerdictRule:
    """The problems that fit the recalibration never also certify the threshold."""
    fits = rows.folds(seed) < _FIT_FOLDS
    fit, test = rows.take(fits), rows.take(~fits)
    recalibration = recalibrate(fit.probabilities, fit.labels, method)
    if promise is None:
        return VerdictRule(recalibration, None)
    threshold = find_threshold(fit.verdicts(recalibration), test.verdicts(recalibration), promise, longest)
    return VerdictRule(recalibration, threshold)


def _squared_errors(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Of the probability of being right, for steps; summed over the classes, for pairs."""
    errors = (probabilities - np.eye(probabilities.shape[1])[labels]) ** 2
    return errors[:, 0] if probabilities.shape[1] == 2 else errors.sum(axis=1)


def _quality(confidence: np.ndarray, correct: np.ndarray, errors: np.ndarray) -> dict[str, Any]:
    gaps = np.bincount(equal_width_bins(confidence, _BINS), correct - confidence)
    return {"ece": float(np.abs(gaps).sum() / len(correct)), "brier": mean_of(errors), "accuracy": mean_of(correct)}


def _gain(gains: np.ndarray, problems: np.ndarray) -> dict[str, float]:
    """A mean, with a 95% interval that takes problems as the unit."""
    value = float(gains.mean())
    margin = 1.96 * float(np.linalg.norm(np.bincount(problems, gains - value))) / len(gains)
    return {"value": value, "low": value - margin, "high": value + margin}


def _held_out(
    rows: _Labelled, method: str, promise: Promise | None, longest: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's calibrated probabilities, and whether it is accepted, by a rule trained without its problem."""
    calibrated, accepted, folds = np.empty_like(rows.probabilities), np.zeros(len(rows.labels), bool), rows.folds(seed)
    for fold in range(FOLDS):
        out = folds == fold
        rule = _train(rows.take(~out), method, promise, longest, seed + 1 + fold)
        calibrated[out] = rule.recalibration(rows.probabilities[out])
        accepted[out] = accepts(calibrated[out].max(axis=1), rule.threshold)
    return calibrated, accepted


def _no_judge(rows: _Labelled, seed: int) -> dict[str, Any]:
    """Each fold gets the base rates of the others."""
    truth, folds = np.eye(rows.probabilities.shape[1])[rows.labels], rows.folds(seed)
    rates = np.array([truth[folds != fold].mean(axis=0) for fold in range(FOLDS)])[folds]
    return _quality(rates.max(axis=1), rates.argmax(axis=1) == rows.labels, _squared_errors(rates, rows.labels))


def _own_verdicts(frame: pd.DataFrame, task: str, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The judge's verdicts and confidences before recalibration. A stated verdict need not be the likeliest class."""
    if task == "steps":
        return probabilities.argmax(axis=1), probabilities.max(axis=1)
    stated = frame["confidence"].to_numpy(dtype=float, na_value=np.nan)
    return pd.Index(CLASSES[task]).get_indexer(frame["verdict"]), stated


def _labelled(judged: Judged) -> tuple[pd.DataFrame, _Labelled]:
    frame = judged.predictions
    frame = frame[(frame["config"] == ORIGINAL) & frame["label"].notna()]
    if judged.task == "steps":
        labels = 1 - frame["label"].to_numpy(dtype=int)
    else:
        labels = pd.Index(CLASSES["pairwise"]).get_indexer(frame["label"])
    return frame, _Labelled(*_distribution(frame, judged.task), labels, pd.factorize(frame["problem_id"])[0])


def _notes(
    judged: Judged, labelled: _Labelled, rule: VerdictRule, promise: Promise, sizes: np.ndarray
) -> Iterator[str]:
    originals = int((judged.predictions["config"] == ORIGINAL).sum())
    if judged.unfinished:
        yield f"This is a partial run: {judged.unfinished:,} rows are still to judge."
    if unlabelled := originals - len(labelled.labels):
        yield f"Left out {unlabelled:,} rows with no label."
    if silent := int((~labelled.answered).sum()):
        yield f"{silent:,} labelled rows have no answer from the judge. They count as not accepted."
    if not np.ptp(labelled.labels):
        yield "Every row has the same label, so the calibrator learns only to give that label."
    if not np.ptp(labelled.probabilities[labelled.answered], axis=0).any():
        yield "The judge gave every row the same probabilities, so the calibrator learns only the base rate."
    if rule.threshold is None:
        needed = math.ceil(promise.problems_needed(sizes.mean(), sizes.max()) * FOLDS / (FOLDS - _FIT_FOLDS))
        yield (
            f"No confidence could be certified at an error rate of {promise.error_rate:g}, so no verdict is accepted. "
            f"There are {len(sizes):,} labelled problems; even a judge that never errs needs about {needed:,}. "
            "Label more, or raise --error-rate."
        )


def train_verdicts(judged: Judged, method: str, promise: Promise, seed: int) -> tuple[VerdictRule, dict[str, Any]]:
    """Train on all labelled problems, and measure the same recipe by cross-validation over problems."""
    frame, labelled = _labelled(judged)
    rows = labelled.take(labelled.answered)
    sizes = np.unique(rows.problems, return_counts=True)[1]
    if len(sizes) < _FEWEST_PROBLEMS:
        raise InputError(
            f"{judged.provenance['name']} has {len(sizes)} problem(s) with both a label and an answer from the judge. "
            f"A calibrator needs {_FEWEST_PROBLEMS}, and a useful one some hundreds."
        )
    longest = int(sizes.max())
    rule = _train(rows, method, promise, longest, seed)
    verdict, confidence = _own_verdicts(frame[labelled.answered], judged.task, rows.probabilities)
    confidence = np.where(np.isnan(confidence), rows.probabilities.max(axis=1), confidence)
    before = _squared_errors(rows.probabilities, rows.labels)
    held_out: dict[str, Any] = {"before": _quality(confidence, verdict == rows.labels, before), "methods": {}}
    for name in RECALIBRATIONS:
        calibrated, accepted = _held_out(rows, name, promise if name == method else None, longest, seed)
        correct, after = calibrated.argmax(axis=1) == rows.labels, _squared_errors(calibrated, rows.labels)
        quality = _quality(calibrated.max(axis=1), correct, after) | {
            "brier_gain": _gain(before - after, rows.problems)
        }
        held_out["methods"][name] = quality
        if name == method:
            share = float(accepted.sum() / len(labelled.labels))
            held_out |= {"after": quality, "share_accepted": share, "accepted_error": mean_of(~correct[accepted])}
    held_out["no_judge"] = _no_judge(rows, seed)
    status = judged.predictions["status"][judged.predictions["config"] == ORIGINAL]
    return rule, {
        "method": method,
        "error_rate": promise.error_rate,
        "guarantee": promise.guarantee,
        "threshold": rule.threshold,
        "share_accepted": float(
            accepts(rows.verdicts(rule.recalibration).confidence, rule.threshold).sum() / len(labelled.labels)
        ),
        "rows": len(rows.labels),
        "problems": len(sizes),
        "longest_problem": longest,
        "counts": {name: int((status == name).sum()) for name in STATUSES},
        "held_out": held_out,
        "warnings": list(_notes(judged, labelled, rule, promise, sizes)),
    }
