"""The HTML of the tabs. Jinja escapes every value, so users' and models' text stays text."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gradio as gr
import jinja2
from gradio.processing_utils import save_bytes_to_cache
from gradio.utils import get_upload_folder

from confprobench_hf import images
from confprobench_hf.errors import ConfProBenchError
from confprobench_hf.hub.privacy import scrub
from confprobench_hf.report.passages import marked, readable
from confprobench_hf.schema import Picture, Problem, ScoreProblem, StepProblem

HERE = Path(__file__).parent
_LONGEST_EDGE = 768


def render(macro: str, **values: Any) -> str:
    """One macro of `views.html`."""
    return str(getattr(_ENVIRONMENT.get_template("views.html").module, macro)(**values))


def refusal(error: ConfProBenchError) -> str:
    """The error's message, without the server's paths."""
    return render("notice", text=scrub(f" {error}").strip(), is_error=True)


def download(content: bytes, name: str) -> Any:
    """Show `content` in a `gr.File`. Gradio's own cache holds it, and deletes it in time."""
    return gr.update(value=save_bytes_to_cache(content, name, get_upload_folder()), visible=True)


def _text_names(problem: Problem) -> list[str]:
    if isinstance(problem, StepProblem):
        return [f"Step {number}" for number in range(1, len(problem.steps) + 1)]
    return ["Response"] if isinstance(problem, ScoreProblem) else ["Response A", "Response B"]


def _truths(problem: Any) -> Sequence[tuple[str, str]]:
    """For each text, a style and what the source says of it."""
    if isinstance(problem, StepProblem):
        return [
            ("wrong", f"wrong: {kind}".replace("_", " ") if kind else "wrong")
            if label == 0
            else ("right", "right")
            if label
            else ("", "unscored")
            for label, kind in zip(problem.labels, problem.error_types, strict=True)
        ]
    if isinstance(problem, ScoreProblem):
        return [("", "unrated" if problem.score is None else f"rated {problem.score:g}")]
    return [
        ("right", "preferred") if problem.label == side else ("", "tie" * (problem.label == "tie")) for side in "AB"
    ]


def _data_url(picture: Picture) -> str:
    shown = images.shrink(images.decode(picture.read()), _LONGEST_EDGE)
    return "data:image/png;base64," + base64.b64encode(images.encode(shown)).decode()


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(HERE), autoescape=True, undefined=jinja2.StrictUndefined
)
_ENVIRONMENT.globals.update(
    marked=marked, readable=readable, text_names=_text_names, truths=_truths, data_url=_data_url, zip=zip
)
