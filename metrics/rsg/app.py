"""Try RSG in a browser: `python app.py`."""

from pathlib import Path

from confprobench_hf.app.metric_page import metric_page

EXAMPLE = {
    "predictions": [2, 3, 4, 5],
    "references": [1, 3, 3, 5],
    "lower": [1, 2, 3, 4],
    "upper": [3, 4, 5, 5],
    "k": 5,
}

if __name__ == "__main__":
    metric_page(Path(__file__).with_name("rsg.py"), EXAMPLE).launch()
