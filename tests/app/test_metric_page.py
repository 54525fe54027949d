import runpy

import gradio as gr
import numpy as np
import pytest

from confprobench_hf import api
from confprobench_hf.scoring.scores import ccs
from tests.support.evaluate_caches import isolate

EXPECTED = {
    # Confidence moves by 0.05 and 0.15 in two steps of four.
    "crs": 0.4 * (1 - 0.5) + 0.4 * (1 - 5 * 0.1) + 0.2,
    "css": 0.85 - (0.3 + 0.6) / 2,
    "ccs": ccs(p=[0.9, 0.8, 0.3, 0.6], labels=[1, 1, 0, 0])["ccs"],
    "rsg": np.corrcoef([2, 3, 4, 5], [1, 3, 3, 5])[0, 1] - (1 - 1.75 / 4),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_an_exported_metrics_app_computes_its_example(name, tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path / "home")
    api.push(name, export=tmp_path / name)
    monkeypatch.syspath_prepend(tmp_path / name)
    launched = []
    monkeypatch.setattr(gr.Blocks, "launch", lambda page: launched.append(page))
    runpy.run_path(str(tmp_path / name / "app.py"), run_name="__main__")
    (handler,) = launched[0].fns.values()
    texts = [box.value for box in handler.inputs]
    assert "is not JSON" in handler.fn("[0.5", *texts[1:])["error"]
    assert "error" in handler.fn("[7]", *texts[1:])
    assert handler.fn(*texts)[name] == pytest.approx(EXPECTED[name])
