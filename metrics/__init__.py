"""The `evaluate` modules, shipped as `confprobench_hf.metrics`."""
