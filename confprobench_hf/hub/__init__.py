"""Loading by bare name, and uploads to the Hub."""

from confprobench_hf.hub.installed import refresh
from confprobench_hf.hub.metrics import METRICS, load_metric

__all__ = ["METRICS", "load_metric", "refresh"]
