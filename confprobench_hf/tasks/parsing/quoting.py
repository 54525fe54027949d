"""Telling a judge's own verdict from one that it repeats from the problem."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Protocol, TypeVar

_MAX_CANDIDATES = 50
_WINDOW = 200
_CONTEXT = 12
_IGNORED = re.compile(r"[\s*_`\\\"'“”‘’]+")
_LEAD_IN = re.compile(
    r"[\s*_#]*+(?:(?:so|therefore|thus|overall|my|the|final|verdict|answer|score|rating|is)\b[\s*_:,]*+)*+", re.I
)
_REPORTING = re.compile(
    r"\b(?:says?|said|states?|writes?|wrote|reads?|claims?|contains?|includes?|ends|quot\w+|response|solution|text)\b"
    r"[^\n]*:\s*(?:```\w*\s*)?$",
    re.I,
)


class Located(Protocol):
    """A stretch of a reply, such as a regular expression's match."""

    @property
    def string(self) -> str: ...

    def span(self) -> tuple[int, int]: ...


Found = TypeVar("Found", bound=Located)


def own_matches(matches: Sequence[Found], material: str) -> list[Found]:
    """The verdicts that are the judge's own, in order.

    A verdict that the material also holds counts only if there is no other, and only if it starts a line and does
    not continue copied or reported text. The judge may, after all, agree with it.
    """
    source = _squeezed_material(material)
    last = matches[-_MAX_CANDIDATES:]
    fresh = [match for match in last if _squeeze(match.string[slice(*match.span())]).strip(".") not in source]
    return fresh or [match for match in last if _stands_alone(match, source)]


def _stands_alone(match: Located, source: str) -> bool:
    start, end = match.span()
    before = match.string[max(0, start - _WINDOW) : start]
    if not _LEAD_IN.fullmatch(before.rpartition("\n")[2]) or _REPORTING.search(before):
        return False
    context = _squeeze(before)[-_CONTEXT:]
    return not context or context + _squeeze(match.string[start:end]).strip(".") not in source


@lru_cache(maxsize=1)
def _squeezed_material(material: str) -> str:
    return _squeeze(material)


def _squeeze(text: str) -> str:
    """Without what a model changes when it quotes: case, spacing, emphasis and quotation marks."""
    return _IGNORED.sub("", text).lower()
