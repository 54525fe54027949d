"""Try CRS in a browser: `python app.py`."""

from pathlib import Path

from confprobench_hf.app.metric_page import metric_page

EXAMPLE = {"references": [0.9, 0.8, 0.3, 0.6], "predictions": [0.9, 0.75, 0.55, 0.6]}

if __name__ == "__main__":
    metric_page(Path(__file__).with_name("crs.py"), EXAMPLE).launch()
