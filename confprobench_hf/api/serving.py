"""`app`: the Gradio app, and what it is given to show."""

from __future__ import annotations

import atexit
import logging
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from confprobench_hf import api, files
from confprobench_hf.dataset import DatasetFolder, is_dataset
from confprobench_hf.errors import InputError, MissingExtraError

log = logging.getLogger(__name__)

DEFAULT_MODELS = ("HuggingFaceTB/SmolVLM-256M-Instruct",)
SPACE_FILE = "space.json"
_SPACE_FORMAT = "confprobench-space"
_SAMPLE = 32


@dataclass(frozen=True)
class Offer:
    """Everything that the owner lets a visitor see or use."""

    dataset: DatasetFolder
    models: tuple[str, ...]
    leaderboard: Mapping[str, Any] | None
    """The results of `compare`."""


def app(
    *,
    data: str | Path | None = None,
    runs: Sequence[str | Path] = (),
    models: Sequence[str] = (),
    common: bool = False,
    space: str | Path | None = None,
    host: str = "127.0.0.1",
    port: int | None = None,
    wait: bool = True,
) -> Any:
    """Serve the app: browse a dataset, try a judge, get a report, see a leaderboard and review perturbations.

    Args:
        data: The dataset folder to browse and review. None takes `./confprobench`, or a few generated problems.
        runs: Run folders or tables of predictions, for the leaderboard.
        models: The judges that a visitor may try. None takes SmolVLM-256M.
        common: Rank runs of different data on the rows that they share.
        space: A folder that `push space` wrote. It supplies whichever of the above are not given.
        host: The address to listen on. Anyone who can reach it can use the app.
        port: None takes the first free one from 7860.
        wait: Serve until interrupted. If false, return at once.

    Returns:
        The `gradio.Blocks`, whose `local_url` is the address and whose `close()` stops it.
    """
    if find_spec("gradio") is None:
        raise MissingExtraError("gradio", "app")
    leaderboard = leaderboard_of(runs, common)
    if space is not None and Path(space, SPACE_FILE).exists():
        exported = files.read_versioned(Path(space, SPACE_FILE), _SPACE_FORMAT, 1)
        models, leaderboard = models or exported["models"], leaderboard or exported["leaderboard"]
    usual = Path("confprobench") if space is None else Path(space, "dataset")
    dataset = DatasetFolder.open(data or usual) if data or is_dataset(usual) else _sample()
    # The pages are a layer above this one, so they are loaded by name, and only here.
    server = import_module("confprobench_hf.app.server")
    return server.serve(Offer(dataset, tuple(models or DEFAULT_MODELS), leaderboard), host, port, wait)


def leaderboard_of(runs: Sequence[str | Path], common: bool) -> dict[str, Any] | None:
    if common and not runs:
        raise InputError("--common says how to compare runs. Add --run RUN for each.")
    return api.compare(runs, common=common) if runs else None


def space_settings(models: Sequence[str], leaderboard: Mapping[str, Any] | None) -> dict[str, Any]:
    """The content of `space.json`. It holds the leaderboard's figures, so the runs themselves stay at home."""
    return {
        "format": _SPACE_FORMAT,
        "format_version": 1,
        "models": list(models or DEFAULT_MODELS),
        "leaderboard": leaderboard,
    }


def _sample() -> DatasetFolder:
    log.info("No dataset was given, so the app shows %d generated problems.", _SAMPLE)
    scratch = tempfile.mkdtemp(prefix="confprobench-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    api.build(size=_SAMPLE, out=scratch)
    return DatasetFolder.open(scratch)
