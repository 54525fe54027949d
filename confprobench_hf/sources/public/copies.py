"""A public dataset's files on disk: a local copy, or a snapshot from the Hub."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from confprobench_hf.errors import InputError
from confprobench_hf.sources.public.layout import Layout


@dataclass(frozen=True)
class Copy:
    folder: Path
    files: Sequence[Path]
    commit: str | None = None
    """Set if the copy came from the Hub."""

    def license(self) -> str | None:
        """The licence in the front matter of its card."""
        card = self.folder / "README.md"
        text = card.read_text(encoding="utf-8-sig", errors="replace") if card.is_file() else ""
        front = text.split("\n---")[0] if text.startswith("---") else ""
        found = re.search(r"^license:[\s-]*['\"]?([a-z0-9][\w.-]*)", front, re.MULTILINE)
        return found[1] if found else None


def tables_in(folder: Path, layout: Layout) -> list[Path]:
    groups = (sorted({path for pattern in group for path in folder.glob(pattern)}) for group in layout.files)
    return next(filter(None, groups), [])


def local_copy(layout: Layout, path: Path) -> Copy:
    if not path.is_dir():
        return Copy(path.parent, [path])
    if files := tables_in(path, layout):
        return Copy(path, files)
    raise InputError(f"{path} has no {layout.files[0][0]}, so it is no copy of {layout.name}. Give its data file.")


def download(layout: Layout, revision: str | None) -> Copy:
    """Fetch the tables and the card, all at one commit."""
    if layout.repo is None:
        raise InputError(
            f"{layout.name} is read from a clone of {layout.homepage}. Give its folder with --source-path."
        )
    for group in layout.files:
        folder = _snapshot(layout, revision, [*group, "README.md"])
        revision = folder.name
        if files := tables_in(folder, layout):
            return Copy(folder, files, revision)
    raise InputError(
        f"{layout.repo} has no {layout.files[0][0]} at {revision}: its layout may have changed. Choose an earlier "
        "commit with --source-revision, or download its data file and give it with --source-path."
    )


def download_images(layout: Layout, copy: Copy, paths: Iterable[str]) -> None:
    names = {glob.escape(Path(path.replace("\\", "/")).as_posix()) for path in paths}
    if names:
        _snapshot(layout, copy.commit, ["images.zip", *sorted(names)])


def _snapshot(layout: Layout, revision: str | None, patterns: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(
            snapshot_download(str(layout.repo), repo_type="dataset", revision=revision, allow_patterns=patterns)
        )
    except Exception as error:  # The Hub's errors share no base class with those of its HTTP client.
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{layout.repo} could not be fetched from the Hub{f' at {revision}' if revision else ''} ({cause}). "
            "Check the connection and --source-revision, or give a local copy with --source-path."
        ) from None
