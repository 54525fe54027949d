import re
from pathlib import Path

import numpy as np
import pytest

import confprobench_hf
from confprobench_hf import InputError
from tests.support.evaluate_caches import isolate
from tests.support.predictions import WORKED

METRICS = Path(__file__).parents[2] / "metrics"


@pytest.fixture(autouse=True)
def private_caches(tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)


def compute(name, predictions, references, **options):
    return confprobench_hf.load_metric(name).compute(predictions=predictions, references=references, **options)


@pytest.mark.parametrize("form", [list, np.float64, np.float32])
def test_worked_example(form):
    original, labels = form(WORKED["original"]), WORKED["labels"]
    got = compute("crs", form(WORKED["perturbed"]), original)
    got |= compute("css", original, labels, error_types=WORKED["types"]) | compute("ccs", original, labels)
    expected = {"crs": 0.358333, "sccr": 0.125, "css": 0.545833, "ccs": 0.246875, "ece_wrong": 0.35}
    assert {name: got[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_batches_unscored_steps_and_intervals_match_the_function():
    p, labels = [*WORKED["original"], 0.3], [*WORKED["labels"], None]
    module = confprobench_hf.load_metric("ccs")
    module.add_batch(predictions=p[:5], references=labels[:5])
    module.add_batch(predictions=p[5:], references=labels[5:])
    got = module.compute(problem_ids=list("abcabcabc"), bins=4)
    assert got == confprobench_hf.ccs(p, labels, problem_ids=list("abcabcabc"), bins=4)
    assert got["ccs_low"] < got["ccs"] < got["ccs_high"]


def test_swapped_arguments_are_refused_not_truncated():
    with pytest.raises(InputError, match=r"labels\[0\] is 0\.9"):
        compute("css", WORKED["labels"], WORKED["original"])


@pytest.mark.parametrize("name", ["crs", "css", "ccs"])
def test_the_cards_example_prints_what_it_says(name, capsys, monkeypatch):
    monkeypatch.chdir(METRICS.parent)
    example = re.search(r"```python\n(.*?)```", (METRICS / name / "README.md").read_text(), re.DOTALL)[1]
    exec(example, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", example)
