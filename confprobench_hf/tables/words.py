"""The many ways to write a label, a preference and an error type."""

from __future__ import annotations

import difflib
import re
from functools import lru_cache
from typing import Any

from confprobench_hf.schema import ERROR_TYPES
from confprobench_hf.tables.cells import NO_VALUE, shown, to_text, to_word
from confprobench_hf.tables.grid import key

LABEL_CONVENTIONS: dict[str | None, dict[str, float]] = {
    None: {"one": 1, "yes": 1, "zero": 0, "no": 0, "minus": 0},
    "minus-wrong": {"one": 1, "yes": 1, "no": 0, "minus": 0},
    "minus-unscored": {"one": 1, "yes": 1, "zero": 0, "no": 0},
    "one-wrong": {"one": 0, "yes": 0, "zero": 1, "no": 1},
}
"""What each mark means. A mark that a convention leaves out is unscored."""


def _spellings(**groups: str) -> dict[str, str]:
    return {word: meaning for meaning, words in groups.items() for word in words.split()}


_MARKS = _spellings(
    one="1 +1",
    zero="0 -0",
    minus="-1",
    yes="true t yes y wahr vrai verdadero",
    no="false f no n falsch faux falso",
    right="correct right good valid positive pos ✓ ✔ ✅",
    wrong="incorrect wrong bad invalid negative neg error ✗ ✘ ❌",
    unscored="unscored neutral unknown unlabelled unlabeled",
)
_PREFERENCES = _spellings(A="a first left", B="b second right", tie="tie c draw equal same both tied tiebothbad")
_ERROR_TYPES = {key(name): name for name in ERROR_TYPES} | _spellings(
    numerical_calculation="nce numerical numeric numericcalculation",
    symbolic_calculation="sce symbolic",
    visual_interpretation="vie visual",
    reasoning="re",
    knowledge="ke",
    question_understanding="que",
    no_solution="nsp nspe nosolutionprovided",
)


def label_mark(cell: Any) -> str:
    """Which mark a label is; its meaning depends on the column's convention."""
    word = re.sub(r"(?<=\d)([.,]0*)?(e\+?0+)?$|(?<=[a-z])\.$", "", to_word(cell))
    if word in NO_VALUE:
        return "unscored"
    if word not in _MARKS:
        raise ValueError(f"{shown(cell)} is not a label. Use 1 or 0, true or false, or leave it empty if unscored.")
    return _MARKS[word]


def to_flag(cell: Any) -> bool | None:
    try:
        return {"one": True, "yes": True, "zero": False, "no": False, "unscored": None}[label_mark(cell)]
    except (KeyError, ValueError):
        raise ValueError(f"{shown(cell)} is neither true nor false. Use true or false, or 1 or 0.") from None


def to_preference(cell: Any) -> str | None:
    word = to_word(cell)
    if word in NO_VALUE:
        return None
    word = re.sub(r"^(response|answer|output|model|assistant|option)", "", key(word))
    if word not in _PREFERENCES:
        # Datasets disagree on whether 1 is the first response, the second, or a win.
        raise ValueError(f"{shown(cell)} is not a preference. Write A, B or tie.")
    return _PREFERENCES[word]


def to_error_type(cell: Any) -> str | None:
    return _error_type(to_text(cell) or "")


@lru_cache(maxsize=1024)
def _error_type(text: str) -> str | None:
    stem = re.sub(r"(errors?|mistakes?)$", "", key(text))
    if to_word(text) in NO_VALUE or stem in ("no", "correct"):
        return None
    if stem in _ERROR_TYPES:
        return _ERROR_TYPES[stem]
    if len(stem) < 40 and (close := difflib.get_close_matches(stem, _ERROR_TYPES, n=1, cutoff=0.92)):
        return _ERROR_TYPES[close[0]]
    return re.sub(r"[\s_-]+", "_", to_word(text).removesuffix(".")) or None
