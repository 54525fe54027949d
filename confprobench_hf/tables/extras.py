"""Columns that mean nothing to us, given one type so that they can be stored and grouped by."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from confprobench_hf.tables.cells import NO_VALUE, to_number, to_word

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})([.,]\d+)?(e[-+]\d+)?", re.ASCII)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3}|\.\d\d0)")


def from_numbers(numbers: np.ndarray) -> pd.Series:
    present = numbers[~np.isnan(numbers)]
    is_whole = (np.abs(present) < 2**53).all() and (present % 1 == 0).all()
    return pd.Series(numbers).astype("Int64" if is_whole else float)


def from_texts(texts: np.ndarray) -> pd.Series:
    """Booleans or numbers if every text is one and no two would become the same, and otherwise text."""
    codes, distinct = pd.factorize(texts)
    stated = [word for text in distinct if (word := text.casefold()) not in NO_VALUE]
    # The code of an empty cell is -1, which picks the last item.
    if stated and set(stated) <= {"true", "false"}:
        flags = [{"true": True, "false": False}.get(text.casefold()) for text in distinct]
        return pd.Series(pd.array([*flags, None], dtype="boolean")[codes])
    if stated and _are_numbers(stated):
        return from_numbers(np.array([*map(to_number, distinct), np.nan])[codes])
    return pd.Series(texts, dtype=object)


def _are_numbers(words: list[str]) -> bool:
    if not all(map(_PLAIN_NUMBER.fullmatch, words)):
        return False
    with_mark = [word for word in words if "," in word or "." in word]
    may_be_thousands = with_mark and all(map(_THOUSANDS.fullmatch, with_mark))
    return not may_be_thousands and len(set(map(to_number, words))) == len(words)


def one_spelling(texts: np.ndarray) -> tuple[np.ndarray, dict[str, str]]:
    """Give texts that differ only in case or a final full stop their commonest spelling. Also returns the changes."""
    codes, distinct = pd.factorize(texts)
    counts = np.bincount(codes[codes >= 0], minlength=len(distinct))
    usual: dict[str, str] = {}
    changes = {}
    for _, text in sorted(zip(-counts, distinct, strict=True)):
        if (spelling := usual.setdefault(to_word(text).removesuffix("."), text)) != text:
            changes[text] = spelling
    return np.array([*(changes.get(text, text) for text in distinct), None], dtype=object)[codes], changes
