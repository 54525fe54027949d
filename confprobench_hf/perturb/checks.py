"""The checks that a rewrite kept the meaning."""

from __future__ import annotations

import re

from confprobench_hf.perturb.masking import mask


def violation(original: str, candidate: str, config: str) -> str | None:
    if original == candidate:
        return "it is the same as the original"
    if sorted(mask(original).spans) != sorted(mask(candidate).spans):
        return "a formula changed"
    if sorted(re.findall(r"\d+", original)) != sorted(re.findall(r"\d+", candidate)):
        return "a number changed"
    return None
