"""The small app of one metric. A pushed metric carries this file, so it imports nothing else of ours."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import evaluate
import gradio as gr

MAX_CHARACTERS = 200_000


def metric_page(script: Path, example: Mapping[str, Any]) -> gr.Blocks:
    """A page with one box for each input of the metric at `script`, filled from `example`."""
    metric = evaluate.load(str(script.resolve()), keep_in_memory=True)

    def compute(*texts: str) -> dict[str, Any]:
        try:
            inputs = {name: _read(name, text) for name, text in zip(example, texts, strict=True)}
            # A metric that has refused its input keeps the rows, so each request gets its own.
            return dict(type(metric)(keep_in_memory=True).compute(**inputs))
        except (ValueError, TypeError, OverflowError) as error:
            return {"error": str(error)[:500]}

    with gr.Blocks(title=script.stem.upper(), analytics_enabled=False) as page:
        gr.Markdown(f"# {script.stem.upper()}\n\n{metric.description}")
        with gr.Row():
            with gr.Column():
                boxes = [
                    gr.Textbox(json.dumps(values), label=name, info="As JSON", max_lines=6)
                    for name, values in example.items()
                ]
                button = gr.Button("Compute", variant="primary")
            result = gr.JSON(label="Result")
        button.click(compute, boxes, result, api_name="compute")
        with gr.Accordion("How it is defined", open=False):
            gr.Markdown(script.with_name("README.md").read_text(encoding="utf-8").split("\n---\n", 1)[-1])
    return page


def _read(name: str, text: str) -> Any:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"{name} has more than {MAX_CHARACTERS:,} characters. For that much, use evaluate.load.")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError(f"{name} is not JSON. Write a list like [0.9, 0.2].") from None
