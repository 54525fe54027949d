"""Asking a back end, and storing each reply as it comes."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tqdm import tqdm

from confprobench_hf.backends import Backend
from confprobench_hf.errors import BackendError
from confprobench_hf.messages import Key, Request
from confprobench_hf.runner.plan import Group, Plan
from confprobench_hf.runner.ranks import Ranks
from confprobench_hf.schema import Problem

_LOG_FILE_SECONDS = 30


@dataclass
class _InFlight:
    group: Group
    problems: list[Problem]
    unanswered: int


def preflight_sample(plan: Plan, groups: Sequence[Group]) -> list[Request]:
    """Pending requests to check the judge on: those of a cheap, untouched row, with an image if any row has one."""
    cheapest_first = sorted(groups, key=lambda group: (group.repeat, group.cost / len(group.ids)))
    rows = [Group((row_id,), 0, group.repeat) for group in cheapest_first for row_id in group.ids]
    rows.sort(key=lambda row: row.ids[0] in plan.replies)
    return plan.requests(next((row for row in rows if plan.problems(row)[0].images), rows[0]))


def judge(plan: Plan, groups: Sequence[Group], backend: Backend, ranks: Ranks) -> None:
    """Answer every request of `groups`. A reply that calls for another try gets it in a later round."""
    progress = tqdm(
        total=sum(len(group.ids) for group in groups),
        desc="Judging" if ranks.count == 1 else f"Judging (rank {ranks.index})",
        unit="row",
        position=ranks.index if sys.stderr.isatty() else 0,
        mininterval=0.5 if sys.stderr.isatty() else _LOG_FILE_SECONDS,
        maxinterval=_LOG_FILE_SECONDS * 2,
    )
    with progress, plan.replies.writing(ranks.index):
        while groups:
            groups = _round(plan, groups, backend, progress)


def _round(plan: Plan, groups: Sequence[Group], backend: Backend, progress: tqdm) -> list[Group]:
    """Ask what `groups` need now, and return those that then need more."""
    waiting: dict[Key, _InFlight] = {}
    again = []

    def batches() -> Iterator[list[Request]]:
        for group in groups:
            problems = plan.problems(group)
            requests = plan.requests(group, problems)
            flight = _InFlight(group, problems, len(requests))
            waiting.update((request.key, flight) for request in requests)
            yield requests

    for reply in backend.answer(batches()):
        flight = waiting.pop(reply.key)
        plan.replies.append(reply)
        flight.unanswered -= 1
        if flight.unanswered:
            continue
        if plan.requests(flight.group, flight.problems):
            again.append(flight.group)
        else:
            progress.update(len(flight.group.ids))
    if waiting:
        raise BackendError(f"The back end left {len(waiting)} request(s) unanswered. Run the same command again.")
    return again
