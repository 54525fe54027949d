"""Following a model's thinking while its reply is still being written, and finding the label afterwards."""

from __future__ import annotations

import re

from confprobench_hf.thinking import answer_span

# Opening and closing tags, as open thinking models write them.
TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
_FILLER = re.compile(r"[\s*_`]*")


def left_open(prompt: str) -> str:
    """The opening tag that a prompt ends with, or nothing. The model's reply then starts inside its thinking."""
    end = prompt.rstrip()
    return next((tag for tag in TAGS if end.endswith(tag)), "")


def may_open(reply: str) -> bool:
    """Whether a reply starts with an opening tag, or with a part of one that more text could complete."""
    start = reply.lstrip()
    return any(start.startswith(tag) or tag.startswith(start) for tag in TAGS)


def label_start(reply: str, marker: str | None) -> int | None:
    """Where the label stands: after the thinking, the last `marker`, and any white space or emphasis that follows.

    None if the model is still thinking, or wrote no marker.
    """
    start, end = answer_span(reply)
    if marker is not None:
        ends = [match.end() for match in re.finditer(marker, reply[start:end])]
        if not ends:
            return None
        start += ends[-1]
    elif end < len(reply) and not reply[start:end].strip():
        return None
    elif start == 0:
        return 0
    filler = _FILLER.match(reply, start)
    return filler.end() if filler else start
