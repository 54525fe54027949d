"""How to read a source."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    """Our column names, mapped to the file's."""
    labels: str | None = None
    """`minus-wrong`, `minus-unscored` or `one-wrong`, where step labels are not 1 for right and 0 for wrong."""
    revision: str | None = None
    """The branch, tag or commit of a source on the Hub."""
    path: str | Path | None = None
    """A local copy of a public source: a file or a folder."""
    image_root: str | Path | None = None
    """The folder that image paths start from, if it is not the file's."""
    allow_outside: bool = False
    allow_urls: bool = False
