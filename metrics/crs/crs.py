"""The Confidence Robustness Score as an `evaluate` module."""

from typing import Any

import datasets
import evaluate

from confprobench_hf.scoring.scores import crs

_DESCRIPTION = """CRS measures how little a step judge's confidence moves when a solution is reworded or its image
is altered without a change of meaning. 1 is the best; it can fall below 0."""

_INPUTS = """
Args:
    predictions: each step's probability of being right, after the perturbation.
    references: the same steps' probabilities before it.
    problem_ids: optional; the problem of each step, for a 95% bootstrap interval (also: draws, seed).
    Further keywords set the constants, such as change_threshold=0.01.
Returns:
    crs, ccr, accm, sccr, mean_change, flip_rate, mean_p_change, n, n_moved, parameters;
    with problem_ids, crs_low and crs_high.
"""

_CITATION = "ConfProBench. Zhou, Chang and Wu. arXiv:2508.04576."


class CRS(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description=_DESCRIPTION,
            citation=_CITATION,
            inputs_description=_INPUTS,
            # float32 would move a stated 0.8 across a threshold.
            features=datasets.Features(predictions=datasets.Value("float64"), references=datasets.Value("float64")),
            reference_urls=["https://arxiv.org/abs/2508.04576"],
        )

    def _compute(self, predictions: list[float], references: list[float], **options: Any) -> dict[str, Any]:
        return crs(p_original=references, p_perturbed=predictions, **options)
