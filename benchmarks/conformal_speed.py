"""How long `conformal` takes in-process, with ten seeds, on a simulated judge.

python -m benchmarks.conformal_speed
"""

from __future__ import annotations

import argparse
import logging
import time

from benchmarks.conformal_paper import print_header, print_row
from confprobench_hf import api
from tests.support.score_judges import score_frame


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--rows", type=int, nargs="+", default=[5_717, 10_000, 100_000, 1_000_000])
    options.add_argument("--method", default="ordinal")
    arguments = options.parse_args()
    logging.getLogger("confprobench_hf").setLevel(logging.ERROR)
    api.conformal(score_frame(100), method=arguments.method, seeds=1)
    print_header("Rows", ["Seconds", "CPU seconds", "CPU microseconds a row", "Coverage"])
    for rows in arguments.rows:
        table = score_frame(rows)
        started, used = time.perf_counter(), time.process_time()
        results = api.conformal(table, group="task", method=arguments.method)
        wall, cpu = time.perf_counter() - started, time.process_time() - used
        print_row(f"{rows:,}", [f"{wall:.2f}", f"{cpu:.2f}", f"{cpu / rows * 1e6:.0f}", f"{results['coverage']:.3f}"])


if __name__ == "__main__":
    main()
