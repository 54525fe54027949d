"""Choose where a solution goes wrong, and how.

Every step that rests only on right values has the same chance of a mistake. So among scored steps, neither position
nor wording nor the length of the solution says whether a step is wrong.
"""

from __future__ import annotations

from collections import Counter
from fractions import Fraction

from confprobench_hf.sources.generated.dice import Dice
from confprobench_hf.sources.generated.form import Exercise, Mistake, RedrawError, Step
from confprobench_hf.sources.generated.quantities import Number, rounded_to, slips
from confprobench_hf.sources.generated.solving import Solution, answer_name, mistaken_solution

HAZARD = 0.13
MIN_GAP = Fraction(2, 100)
"""A wrong value is at least this far from the right one, so that rounding cannot excuse it."""
_ATTEMPTS = 200


def flawless_chance(exercise: Exercise) -> float:
    return (1 - HAZARD) ** len(exercise.steps)


def plant(exercise: Exercise, truth: Solution, dice: Dice, used: Counter[str], length: int | None = None) -> Solution:
    """Make each of the first `length` steps go wrong by chance. Of a step's mistakes, rarely `used` types go first."""
    solution = truth
    for index, step in enumerate(exercise.steps[:length]):
        if solution.labels[index] is None or not dice.chance(HAZARD):
            continue
        for mistake in sorted(dice.shuffled(mistakes_of(step, truth)), key=lambda each: used[each.error_type]):
            if changed := with_mistake(exercise, truth, solution, index, mistake):
                solution = changed
                break
    return solution


def plant_at_least_one(exercise: Exercise, truth: Solution, dice: Dice, used: Counter[str]) -> Solution:
    for _ in range(_ATTEMPTS):
        if (solution := plant(exercise, truth, dice, used)).plan:
            return solution
    raise RedrawError


def mistakes_of(step: Step, truth: Solution) -> list[Mistake]:
    name = step.quantities[0].name
    has_arithmetic = step.kind == "work" and not str(step.formulas[name]).isidentifier()
    careless = slips(truth.numbers[name]) if has_arithmetic else []
    return [*step.mistakes, *(Mistake("numerical_calculation", slip=slip) for slip in careless)]


def with_mistake(
    exercise: Exercise, truth: Solution, solution: Solution, index: int, mistake: Mistake
) -> Solution | None:
    """The solution with one more mistake; None if that is not clearly wrong, or is too absurd to go unnoticed."""
    try:
        changed = mistaken_solution(exercise, truth, {**solution.plan, index: mistake})
    except ArithmeticError:
        return None
    pairs = {name: (number.value, truth.numbers[name].value) for name, number in changed.numbers.items()}
    own = exercise.steps[index].formulas
    clearly_wrong = any(_clearly_differs(changed.numbers[name], truth.numbers[name].value) for name in own)
    answer, right_answer = pairs[answer_name(exercise)]
    keeps_signs = exercise.signed or all(wrong * right > 0 for wrong, right in pairs.values() if right)
    in_range = all(
        pairs[step.quantities[0].name][0] <= step.at_most for step in exercise.steps if step.at_most is not None
    )
    sound = changed.labels[index] == 0 and clearly_wrong and answer != right_answer and keeps_signs and in_range
    return changed if sound else None


def _clearly_differs(wrong: Number, right: Fraction) -> bool:
    """Neither a near miss nor a coarser rounding, as 0.4 is of 0.42 and 0.01 of 0.008."""
    if wrong.value == right or abs(wrong.value - right) < MIN_GAP * abs(right):
        return False
    if wrong.decimal is None:
        return True
    figures = len(wrong.decimal.as_tuple().digits)
    places = figures - 1 - wrong.decimal.adjusted()
    to_places = places > 0 and abs(wrong.value - right) <= Fraction(1, 2 * 10**places)
    return not to_places and rounded_to(right, figures).value != wrong.value
