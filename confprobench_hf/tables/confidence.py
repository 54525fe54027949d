"""The probability that a step is right, from the columns in which judges' confidence gets saved."""

from __future__ import annotations

import numpy as np

from confprobench_hf.errors import InputError
from confprobench_hf.tables.table import Table


def p_correct(
    table: Table, *, scale: str | None = None, convention: str | None = None, confidence_of: str | None = None
) -> np.ndarray:
    """Read `p_correct`, or `confidence` once `confidence_of` says what it is a confidence in."""
    if confidence_of not in (None, "verdict", "correct"):
        raise InputError(f"--confidence-of {confidence_of!r} is not known. Use verdict or correct.")
    if confidence_of is None and "p_correct" not in table and "confidence" in table:
        raise InputError(
            f"{table.name} has a column {table.headers['confidence']!r} but no p_correct. If it is the confidence in "
            "the judge's own verdict, pass --confidence-of verdict (the verdicts go in a column named verdict). If it "
            "is the probability that the step is right, pass --confidence-of correct."
        )
    column = "confidence" if confidence_of and "confidence" in table else "p_correct"
    values = table.probabilities(column, scale)
    if confidence_of == "verdict":
        verdicts = table.labels("verdict", convention)
        return np.where(np.isnan(verdicts), np.nan, np.where(verdicts == 1, values, 1 - values))
    if confidence_of is None and "verdict" in table and not (values < 0.5).any():
        # A judge that calls a step wrong does not also give it more than even odds of being right.
        contradicted = (table.labels("verdict", convention) == 0) & (values > 0.5)
        if contradicted.any():
            table.refuse(
                int(np.argmax(contradicted)),
                column,
                "the verdict is that the step is wrong, yet no value in the column is below 0.5. If it holds the "
                "confidence in the verdict, pass --confidence-of verdict; otherwise pass --confidence-of correct.",
            )
    return values
