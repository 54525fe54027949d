"""ProJudgeBench, and the ConfProBench paper's recipe for choosing 1,200 of its rows."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise, permutations

from confprobench_hf.schema import Problem
from confprobench_hf.sources.public.layout import Layout, LeftOut, Row, nested, solution
from confprobench_hf.sources.sampling import apportion, sample, stratum
from confprobench_hf.tables.cells import is_empty, to_text, to_word
from confprobench_hf.tables.grid import counted

PAPER_SIZE = 1200
PAPER_IMAGES = (215, 823, 162)
"""Rows with no image, with one, and with several."""

_LEVELS = {
    "competition": r"compet|olym|contest|^comp$",
    "middle_school": r"middle|junior|^mid$",
    "high_school": r"high|senior",
}


def _convert(row: Row) -> Row:
    evaluation = [list(step) for step in nested(row["process_evaluation"])]
    if any(len(step) < 3 or to_word(step[1]) not in ("0", "1") for step in evaluation):
        raise LeftOut("with a step that is not labelled 0 or 1")
    labels = [int(to_word(step[1])) for step in evaluation]
    types = [None if label else step[2] for step, label in zip(evaluation, labels, strict=True)]
    paths = {} if is_empty(row["image_paths"]) else nested(row["image_paths"])
    if isinstance(paths, dict):
        # Parquet may order the keys as text, which puts image 10 before image 2.
        paths = [paths[name] for name in sorted(paths, key=lambda name: (len(name), name))]
    level = to_text(row.get("difficulty"))
    return {
        "id": row["id"],
        "question": row["question"],
        "images": [path for path in paths if not is_empty(path)],
        "answer": row.get("answer"),
        "difficulty": next((name for name, words in _LEVELS.items() if re.search(words, to_word(level))), level),
        **solution([step[0] for step in evaluation], labels, types),
    }


def recipe(problems: Sequence[Problem], size: int | None, seed: int) -> tuple[list[Problem], list[str]]:
    """Equal numbers of the three levels, with the paper's mix of images as nearly as the rows allow."""
    size = size or PAPER_SIZE
    if size >= len(problems):
        return list(problems), [f"All {len(problems):,} rows are used, with no sampling by the paper's recipe."]
    found = Counter(problem.extra.get("difficulty") for problem in problems)
    has_levels = all(level in found for level in _LEVELS)
    cells: dict[str, list[dict[str, str]]] = defaultdict(lambda: [{}, {}, {}])
    for problem in problems:
        level = problem.extra["difficulty"] if has_levels else "any"
        if level in _LEVELS or not has_levels:
            cells[level][min(len(problem.images), 2)][problem.id] = stratum(problem)
    levels = sorted(cells)
    available = [[len(cell) for cell in cells[level]] for level in levels]
    wanted = apportion(size, [1] * len(levels))
    counts = [apportion(min(count, sum(row)), row) for count, row in zip(wanted, available, strict=True)]
    _match_totals(counts, available, apportion(sum(map(sum, counts)), PAPER_IMAGES))
    chosen = {
        id_
        for level, row in zip(levels, counts, strict=True)
        for cell, count in zip(cells[level], row, strict=True)
        for id_ in (sample(cell, count, seed) if count else ())
    }

    none, one, several = map(sum, zip(*counts, strict=True))
    notes = [
        f"Chose {len(chosen):,} of {len(problems):,} rows with seed {seed}: {one} with one image, {several} with "
        f"several and {none} with none (the paper's 1,200 had 823, 162 and 215)."
    ]
    if not has_levels:
        notes.append(
            "This is not the paper's recipe, which takes equal numbers of middle school, high school and competition "
            f"rows: the levels found were {', '.join(sorted(map(str, found))[:10])}. Name the column that holds them "
            "with --column difficulty=NAME."
        )
    else:
        taken = ", ".join(f"{sum(row)} {level}" for level, row in zip(levels, counts, strict=True))
        notes.append(f"By level: {taken} (the paper had 400 of each).")
        if others := sum(count for level, count in found.items() if level not in _LEVELS):
            notes.append(f"Left out {counted(others, 'row')} of other levels.")
    return [problem for problem in problems if problem.id in chosen], notes


def _match_totals(counts: list[list[int]], available: list[list[int]], totals: list[int]) -> None:
    """Move counts within rows, one at a time, until the columns add up to `totals` or can come no nearer."""

    def room(row: int, source: int, target: int) -> float:
        spare = available[row][target] - counts[row][target]
        return spare / available[row][target] if spare and counts[row][source] else 0

    paths = [*permutations(range(3), 2), *permutations(range(3))]
    while True:
        excess = [sum(column) - total for column, total in zip(zip(*counts, strict=True), totals, strict=True)]
        for path in (path for path in paths if excess[path[0]] > 0 > excess[path[-1]]):
            moves = [max((room(row, *move), row, move) for row in range(len(counts))) for move in pairwise(path)]
            if all(spare for spare, _, _ in moves):
                for _, row, (source, target) in moves:
                    counts[row][source] -= 1
                    counts[row][target] += 1
                break
        else:
            return


PROJUDGEBENCH = Layout(
    name="projudgebench",
    task="steps",
    repo="julyai/ProJudgeBench",
    homepage="https://huggingface.co/datasets/julyai/ProJudgeBench",
    credit="ProJudgeBench, by the authors of ProJudge, with step labels by its annotators",
    license="cc-by-nc-4.0",
    files=(("test.parquet",), ("data/test-*.parquet",)),
    columns=("id", "question", "image_paths", "process_evaluation"),
    unused=("student_solution",),
    guesses={
        "answer": ("answer", "ground_truth", "gt_answer", "correct_answer", "reference_answer", "final_answer"),
        "difficulty": ("difficulty", "difficulty_level", "level", "education_level", "edu_level", "grade", "stage"),
    },
    convert=_convert,
    recipe=recipe,
)
