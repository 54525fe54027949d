"""Axes with a labelled grid, on a canvas."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from confprobench_hf.sources.generated.canvas import HEIGHT, WIDTH, Canvas, Colour, Point

_LEFT, _RIGHT, _BOTTOM, _TOP = 74, WIDTH - 24, 58, HEIGHT - 34


def numeral(value: float) -> str:
    """A number as a figure prints it."""
    return f"{round(value, 9) + 0:g}".replace("-", "−")


@dataclass(frozen=True)
class Axis:
    """A grid line is drawn at each `step` from `low`, and every `label_every`-th one is numbered (none if it is 0)."""

    title: str
    low: float
    high: float
    step: float
    label_every: int = 1

    def ticks(self) -> list[tuple[float, bool]]:
        values = [self.low + count * self.step for count in range(int((self.high - self.low) / self.step + 1e-9) + 1)]
        return [(value, self.label_every > 0 and round(value / self.step) % self.label_every == 0) for value in values]

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


class Chart:
    """Put the values that a solution reads on grid lines, so that a misreading is off by a whole square."""

    def __init__(self, canvas: Canvas, x: Axis, y: Axis, title: str = "") -> None:
        self.canvas, self.x, self.y = canvas, x, y
        for value, numbered in x.ticks():
            across = self.at(value, y.low)[0]
            canvas.line((across, _BOTTOM), (across, _TOP), colour="pale", width=1)
            if numbered:
                canvas.line((across, _BOTTOM), (across, _BOTTOM - 5), width=1.2)
                canvas.text((across, _BOTTOM - 16), numeral(value), size=14)
        for value, numbered in y.ticks():
            up = self.at(x.low, value)[1]
            canvas.line((_LEFT, up), (_RIGHT, up), colour="pale", width=1)
            if numbered:
                canvas.line((_LEFT, up), (_LEFT - 5, up), width=1.2)
                canvas.text((_LEFT - 9, up), numeral(value), size=14, align="right")
        canvas.line((_LEFT, _TOP), (_LEFT, _BOTTOM), (_RIGHT, _BOTTOM), width=1.4)
        if x.low < 0 < x.high:
            self.line((0, y.low), (0, y.high), colour="black", width=1.4)
        if y.low < 0 < y.high:
            self.line((x.low, 0), (x.high, 0), colour="black", width=1.4)
        canvas.text(((_LEFT + _RIGHT) / 2, 19), x.title, size=15)
        canvas.text((15, (_BOTTOM + _TOP) / 2), y.title, size=15, upright=len(y.title) == 1)
        if title:
            canvas.text(((_LEFT + _RIGHT) / 2, HEIGHT - 16), title, size=15)

    def at(self, x: float, y: float) -> Point:
        return _LEFT + (_RIGHT - _LEFT) * self.x.share(x), _BOTTOM + (_TOP - _BOTTOM) * self.y.share(y)

    def line(self, *points: Point, colour: Colour = "blue", width: float = 2.6, dashed: bool = False) -> None:
        self.canvas.line(*(self.at(*point) for point in points), colour=colour, width=width, dashed=dashed)

    def curve(self, function: Callable[[float], float], colour: Colour = "blue", dashed: bool = False) -> None:
        """The parts of the graph of `function` that lie inside the axes."""
        run: list[Point] = []
        for count in range(602):
            x = self.x.low + (self.x.high - self.x.low) * count / 600
            if count <= 600 and self.y.low <= (y := function(x)) <= self.y.high:
                run.append((x, y))
            elif run:
                self.line(*run, colour=colour, dashed=dashed)
                run = []

    def bar(self, x: float, height: float, width: float) -> None:
        left, right = x - width / 2, x + width / 2
        corners = ((left, self.y.low), (right, self.y.low), (right, height), (left, height))
        self.canvas.polygon(*(self.at(*corner) for corner in corners), fill="tint", width=1.5)

    def dot(self, x: float, y: float) -> None:
        self.canvas.dot(self.at(x, y))

    def text(self, x: float, y: float, text: str, right: float = 0, up: float = 0) -> None:
        """A label some pixels away from a point of the chart."""
        across, height = self.at(x, y)
        self.canvas.text((across + right, height + up), text, size=15)
