"""Following a model's thinking while its reply is still being written, and finding the label afterwards."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable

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


def starts_thinking(first_token: str, may_think: bool) -> bool:
    """Whether a reply could go on to think. White space counts only for a model that is known to think."""
    return (may_think or bool(first_token.strip())) and may_open(first_token)


def after_any_space(regex: str) -> str:
    """Many models start a reply with a space, and would rank the tokens without one by chance."""
    return rf"[ \n]{{0,2}}(?:{regex})"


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


def find_label(text_of: Callable[[int], str], length: int, marker: str | None) -> tuple[int, str] | None:
    """How many of a reply's `length` tokens precede its label, and the text that is left between them and it.

    `text_of` decodes the first tokens. The rest is usually a space, which belongs to the label's spellings.
    """
    text = text_of(length)
    start = label_start(text, marker)
    if start is None:
        return None
    before = text[:start].removesuffix(" ")
    count = max(bisect_right(range(length + 1), len(before), key=lambda count: len(text_of(count))) - 1, 0)
    while count and not before.startswith(text_of(count)):
        count -= 1
    return count, before[len(text_of(count)) :]
