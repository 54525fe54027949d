import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import confprobench_hf
from confprobench_hf import api

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("metrics/*/README.md"))]


def test_the_examples_run(tmp_path):
    caches = {f"HF_{name}_CACHE": str(tmp_path / name) for name in ("DATASETS", "MODULES", "METRICS", "ASSETS")}
    environment = os.environ | caches | {"HF_HUB_OFFLINE": "1", "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", "tests.support.walk_docs", tmp_path, *PAGES]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + "".join(re.findall(r"(?ms)^Error: .*?\n|^Traceback.*", done.stderr))
    assert int(done.stdout) > 40


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_reference_covers_the_public_api():
    reference = (ROOT / "docs" / "api.md").read_text()
    names = {*api.__all__, *confprobench_hf.__all__} - {"__version__"}
    assert [name for name in names if f"`{name}" not in reference] == []
    for function in (getattr(api, name) for name in api.__all__):
        described = set(re.findall(r"\w+", function.__doc__))
        assert set(inspect.signature(function).parameters) - described == set(), function.__name__
