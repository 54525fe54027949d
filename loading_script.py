"""The `datasets` builder of ConfProBench.

`datasets` no longer runs loading scripts, so use the builder directly:

    from loading_script import ConfProBench

    builder = ConfProBench("syntactic", source="generated", size=40, seed=0)
    builder.download_and_prepare()
    rows = builder.as_dataset(split="test")

For `load_dataset("confprobench", "syntactic")`, export the same rows with `confprobench build`.
"""

from confprobench_hf.dataset.builder import ConfProBench

__all__ = ["ConfProBench"]
