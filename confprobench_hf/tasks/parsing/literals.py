"""Lists, tuples, objects and tables inside a reply.

Models write near-JSON: single quotes, bare words, `95%`, decimal commas, trailing commas. `json` and `ast` refuse
these, so one tolerant reader takes all of them. Scalars stay text.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from confprobench_hf.limits import MAX_NESTING

_OPENING = re.compile(r"[\[({]")
_TOKEN = re.compile(
    r"""\s*+(?:(?P<open>[\[({])|(?P<close>[\])}])|(?P<colon>:)|[,;]
    |(?P<string>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')
    |(?:\#|//)[^\n]*+
    |(?P<decimal>(?<=[\s:])(?:0,[0-9]++|1,0++|[0-9]{1,2},[0-9]++(?=[ ]?%))(?![.]|,[0-9])(?:[ ]?%)?)
    |(?P<word>[^\[\](){},;:\n]++))""",
    re.X,
)
_RULE = re.compile(r"[\s|:+-]*")


@dataclass(frozen=True)
class Literal:
    """A value, and where it stands in the reply `string`."""

    value: Any
    string: str
    start: int
    end: int

    def span(self) -> tuple[int, int]:
        return self.start, self.end

    @property
    def stands_apart(self) -> bool:
        """Whether it starts a line, or follows a colon or an equals sign."""
        before = self.string[max(0, self.start - 20) : self.start].rpartition("\n")[2].strip(" \t`*-")
        return not before or before.endswith((":", "="))


@dataclass
class _Open:
    start: int
    items: list[Any] = field(default_factory=list)
    keys: dict[int, str] = field(default_factory=dict)
    closed: list[Literal] = field(default_factory=list)

    def value(self, is_object: bool) -> Any:
        if is_object and self.keys:
            return {key: self.items[i] for i, key in self.keys.items() if i < len(self.items)}
        return self.items


def key_name(text: str) -> str:
    """`Error Type` and `errorType` as `errortype`. A percent sign stays, as it says how to read the values."""
    return re.sub(r"[^a-z0-9%]", "", text.lower())


def field_of(record: dict[str, Any], names: re.Pattern[str]) -> str | None:
    """The value under the first key that matches `names`."""
    for key, value in record.items():
        name = key_name(key)
        if isinstance(value, str) and names.fullmatch(name.replace("%", "")):
            return f"{value}%" if "%" in name and "%" not in value else value
    return None


def literals(text: str) -> list[Literal]:
    """Every outermost bracketed value. A bracket that never closes is taken for prose."""
    found: list[Literal] = []
    stack: list[_Open] = []
    position = 0
    while True:
        if not stack:
            if not (opening := _OPENING.search(text, position)):
                return found
            position = opening.start()
        token = _TOKEN.match(text, position)
        if token is None or len(stack) > MAX_NESTING:
            found.extend(literal for frame in stack for literal in frame.closed)
            stack.clear()
            if token is None:
                return found
            continue
        position = token.end()
        if token["open"]:
            stack.append(_Open(position - 1))
        elif token["close"]:
            frame = stack.pop()
            literal = Literal(frame.value(text[frame.start] == "{"), text, frame.start, position)
            (stack[-1].closed if stack else found).append(literal)
            if stack:
                stack[-1].items.append(literal.value)
        elif token["colon"] and stack[-1].items and isinstance(stack[-1].items[-1], str):
            key = stack[-1].items.pop()
            stack[-1].keys[len(stack[-1].items)] = key
        elif token["string"]:
            stack[-1].items.append(token["string"][1:-1])
        elif scalar := token["decimal"] or token["word"]:
            stack[-1].items.append(scalar.strip())


def tables(text: str) -> Iterator[Literal]:
    """Every table with `|` or tabs between its cells, as a list of rows: objects if a ruled header names them."""
    lines = re.finditer(r"[^\n]*\n|[^\n]+", text)
    for is_table, group in groupby(lines, key=lambda line: "|" in line[0] or "\t" in line[0].strip()):
        if not is_table:
            continue
        block = list(group)
        cells = [
            [cell.strip(" *`_\r") for cell in re.split(r"(?<!\\)\||\t", line[0].strip().strip("|"))]
            for line in block
            if not _RULE.fullmatch(line[0])
        ]
        has_header = len(block) > 2 and _RULE.fullmatch(block[1][0])
        rows = [dict(zip(cells[0], row, strict=False)) for row in cells[1:]] if has_header else cells
        yield Literal(rows, text, block[0].start(), block[-1].end())
