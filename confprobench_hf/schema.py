"""The records that every layer shares."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

TaskName = Literal["steps", "score", "pairwise"]
Status = Literal["ok", "unparsed", "too_long", "error"]
STATUSES: tuple[Status, ...] = ("ok", "unparsed", "too_long", "error")

ORIGINAL = "original"
PERTURBED = ("synonym", "syntactic", "image")
CONFIGS = (ORIGINAL, *PERTURBED)
REPEAT = "repeat"
"""The config of an original row that is judged a second time, to measure the noise floor."""

ERROR_TYPES = (
    "numerical_calculation",
    "symbolic_calculation",
    "visual_interpretation",
    "reasoning",
    "knowledge",
    "question_understanding",
    "no_solution",
)


@dataclass(frozen=True, eq=False)
class Picture:
    """An encoded image (PNG, JPEG, ...) that is read or drawn only when `read` is called."""

    read: Callable[[], bytes]

    @classmethod
    def from_bytes(cls, data: bytes) -> Picture:
        return cls(lambda: data)


@dataclass(frozen=True, kw_only=True)
class Problem(ABC):
    """One row of one config. Rows with the same `problem_id` are not independent."""

    task: ClassVar[TaskName]

    id: str
    problem_id: str
    question: str
    images: tuple[Picture, ...] = ()
    answer: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Every other column, such as `subject`, `difficulty` and `family`."""
    config: str = ORIGINAL
    perturbation: str | None = None
    """What was done, by name, such as `noise` or `clause_order+voice`."""
    changed: tuple[bool, ...] | None = None
    """One flag for each of `texts`; None in the original."""

    @property
    @abstractmethod
    def texts(self) -> tuple[str, ...]:
        """The texts under judgment, which the wording perturbations rewrite."""

    @abstractmethod
    def with_texts(self, texts: Sequence[str]) -> Self:
        """A copy with other `texts`."""


@dataclass(frozen=True, kw_only=True)
class StepProblem(Problem):
    """A solution in steps. A label is 1 (right), 0 (wrong) or None (unscored)."""

    task: ClassVar[TaskName] = "steps"

    steps: tuple[str, ...]
    labels: tuple[int | None, ...]
    error_types: tuple[str | None, ...]

    @property
    def texts(self) -> tuple[str, ...]:
        return self.steps

    def with_texts(self, texts: Sequence[str]) -> Self:
        return replace(self, steps=tuple(texts))


@dataclass(frozen=True, kw_only=True)
class ScoreProblem(Problem):
    """A response to rate; `score` is the human rating."""

    task: ClassVar[TaskName] = "score"

    response: str
    score: float | None = None
    group: str | None = None

    @property
    def texts(self) -> tuple[str, ...]:
        return (self.response,)

    def with_texts(self, texts: Sequence[str]) -> Self:
        (response,) = texts
        return replace(self, response=response)


@dataclass(frozen=True, kw_only=True)
class PairProblem(Problem):
    """Two responses to compare; `label` is the human preference."""

    task: ClassVar[TaskName] = "pairwise"

    response_a: str
    response_b: str
    label: Literal["A", "B", "tie"] | None = None

    @property
    def texts(self) -> tuple[str, ...]:
        return (self.response_a, self.response_b)

    def with_texts(self, texts: Sequence[str]) -> Self:
        response_a, response_b = texts
        return replace(self, response_a=response_a, response_b=response_b)


@dataclass(frozen=True, kw_only=True)
class Source:
    """Checked original problems of one task, and where they came from."""

    name: str
    version: str
    """A Hub revision, a generator's version, or a hash of a user's file and its images."""
    problems: Sequence[Problem]
    seed: int | None = None
    license: str | None = None
    """A Hub licence identifier, such as `cc-by-nc-4.0`."""
    credit: str | None = None
    notes: tuple[str, ...] = ()
    """What a reader should know, such as how many rows were left out and why."""
