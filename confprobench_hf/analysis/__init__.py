"""Predictions to results."""

from confprobench_hf.analysis.results import analyse

__all__ = ["analyse"]
