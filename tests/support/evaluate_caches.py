"""Keeping `evaluate` in this process away from the user's caches."""

import sys


def isolate(monkeypatch, home):
    import evaluate

    monkeypatch.setattr(evaluate.config, "HF_MODULES_CACHE", home / "modules")
    monkeypatch.setattr(evaluate.config, "HF_METRICS_CACHE", home / "metrics")
    # It imports its scripts as one package, which would still point at an earlier test's cache.
    monkeypatch.setattr(sys, "path", [str(home / "modules"), *sys.path])
    for name in [name for name in sys.modules if name.startswith("evaluate_modules")]:
        monkeypatch.delitem(sys.modules, name)
