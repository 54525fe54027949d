"""The offline rewriter."""

from __future__ import annotations

import re
from collections.abc import Iterator

from confprobench_hf.perturb.masking import mask
from confprobench_hf.perturb.rewriter import Candidate, Rewriter
from confprobench_hf.schema import Problem


def _propose(problem: Problem, text: str, config: str, seed: int) -> Iterator[Candidate]:
    masked = mask(text)
    if config == "synonym":
        new = re.sub(r"\b(?:So|Thus|Hence),", "Therefore,", masked.text).replace("he figure", "he diagram")
        yield Candidate(masked.restore(new.replace("he image", "he picture")), "synonym")
    else:
        new = re.sub(r"^(?:So|Thus|Hence|Therefore), the ([a-z ]+?) is ", r"The \1 is therefore ", masked.text)
        yield Candidate(masked.restore(new), "adverbial")


RULES = Rewriter(_propose, {"rewriter": "rules", "rewriter_version": "rules-v1"})
