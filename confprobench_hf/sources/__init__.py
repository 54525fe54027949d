"""Public datasets, users' files and generated problems, as records."""

from confprobench_hf.sources.loading import NAMES, load
from confprobench_hf.sources.options import ReadOptions

__all__ = ["NAMES", "ReadOptions", "load"]
