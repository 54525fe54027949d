"""The generated benchmark, and the form in which to declare a family of your own. See docs/generated.md."""

from confprobench_hf.sources.generated.benchmark import VERSION, generate
from confprobench_hf.sources.generated.canvas import Canvas, Figure
from confprobench_hf.sources.generated.chart import Axis, Chart
from confprobench_hf.sources.generated.dice import Dice
from confprobench_hf.sources.generated.families import FAMILIES
from confprobench_hf.sources.generated.form import Exercise, Family, derive, given, read, recall, require, work

__all__ = [
    "FAMILIES",
    "VERSION",
    "Axis",
    "Canvas",
    "Chart",
    "Dice",
    "Exercise",
    "Family",
    "Figure",
    "derive",
    "generate",
    "given",
    "read",
    "recall",
    "require",
    "work",
]
