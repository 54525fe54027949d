"""One function for each command. Each is imported on first use, so `score` never loads torch."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from confprobench_hf.api.building import build
    from confprobench_hf.api.calibrating import calibrate
    from confprobench_hf.api.comparing import compare
    from confprobench_hf.api.installing import install
    from confprobench_hf.api.intervals import conformal
    from confprobench_hf.api.pushing import push
    from confprobench_hf.api.reporting import report
    from confprobench_hf.api.reviewing import review
    from confprobench_hf.api.running import run
    from confprobench_hf.api.scoring import score
    from confprobench_hf.api.serving import app

__all__ = ["app", "build", "calibrate", "compare", "conformal", "install", "push", "report", "review", "run", "score"]

_MODULES = {
    "app": "serving",
    "build": "building",
    "calibrate": "calibrating",
    "compare": "comparing",
    "conformal": "intervals",
    "install": "installing",
    "push": "pushing",
    "report": "reporting",
    "review": "reviewing",
    "run": "running",
    "score": "scoring",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
