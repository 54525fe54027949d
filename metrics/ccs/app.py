"""Try CCS in a browser: `python app.py`."""

from pathlib import Path

from confprobench_hf.app.metric_page import metric_page

EXAMPLE = {"predictions": [0.9, 0.8, 0.3, 0.6], "references": [1, 1, 0, 0]}

if __name__ == "__main__":
    metric_page(Path(__file__).with_name("ccs.py"), EXAMPLE).launch()
