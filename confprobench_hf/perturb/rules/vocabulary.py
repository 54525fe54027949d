"""What the rest of a problem tells about its words."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

from confprobench_hf.schema import Problem

# These name the figure itself, whichever of them a problem uses.
_ALWAYS_ALIKE = frozenset({"image", "picture", "photo", "photograph", "diagram", "problem", "question"})


@dataclass(frozen=True)
class Vocabulary:
    words: frozenset[str]
    """Every word, in lower case."""
    common: frozenset[str]
    """Words that are written in lower case somewhere."""
    names: frozenset[str]
    """Words that have a capital in the middle of a sentence."""

    def contrasts(self, word: str) -> bool:
        """Whether the problem already uses this word, perhaps for something else."""
        return word not in _ALWAYS_ALIKE and not self.words.isdisjoint((word, word + "s", word.removesuffix("s")))


def vocabulary_of(problem: Problem) -> Vocabulary:
    return _read((problem.question, problem.answer or "", *problem.texts))


@lru_cache(maxsize=4)
def _read(texts: tuple[str, ...]) -> Vocabulary:
    text = "\n".join(texts)
    written = set(re.findall(r"[A-Za-z]+", text))
    return Vocabulary(
        words=frozenset(word.lower() for word in written),
        common=frozenset(word for word in written if word.islower()),
        names=frozenset(re.findall(r"(?<=[a-z,] )[A-Z][a-z]+", text)),
    )
