"""Put an exercise and a solution into words."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from confprobench_hf.sources.generated import frames
from confprobench_hf.sources.generated.dice import Dice
from confprobench_hf.sources.generated.form import REFERENCE, Exercise, Mistake, Step
from confprobench_hf.sources.generated.formulas import latex, names_in
from confprobench_hf.sources.generated.quantities import DEGREES, Number, Quantity
from confprobench_hf.sources.generated.solving import Solution, answer_name

_CHOICE = re.compile(r"<([^<>]*\|[^<>]*)>")
_PLAIN_FRAMES = {
    "read": frames.READ,
    "given": frames.GIVEN,
    "recall": frames.RECALL,
    "state": frames.STATE,
    "derive": ("{why}",),
}


def question_text(exercise: Exercise, truth: Solution, dice: Dice) -> str:
    rounding = " <Give|State> the answer to three significant figures." if truth.rounds_answer else ""
    return _fill(_choose(exercise.question + rounding, dice), exercise.quantities, truth.numbers)


def answer_text(exercise: Exercise, truth: Solution) -> str:
    return _fill("@" + answer_name(exercise), exercise.quantities, truth.numbers)


def step_texts(exercise: Exercise, solution: Solution, dice: Dice) -> list[str]:
    """The dice are rolled the same way whatever the mistakes, so a wrong step reads just like its right twin."""
    quantities, texts = exercise.quantities, []
    # A coefficient in a line of algebra has no symbol that the reader has met.
    nameless = {name for step in exercise.steps if step.kind == "derive" for name in step.formulas}
    recent: list[str] = []
    for index, step in enumerate(exercise.steps):
        choices = [each for each in _frames(step, index == len(exercise.steps) - 1) if _suits(each, step, index)]
        frame = dice.pick([each for each in choices if each not in recent[-3:]] or choices)
        recent.append(frame)
        mistake = solution.plan.get(index)
        why = step.why.replace(*mistake.swap) if mistake and mistake.swap else step.why
        sentence = frame.lstrip("+").format(
            what=step.what, why=why, source=step.source or exercise.source, working="\0"
        )
        # A mistake in algebra can only be told from one in arithmetic where the symbols are shown.
        symbols = dice.chance(0.85) or any(each.error_type == "symbolic_calculation" for each in step.mistakes)
        working = _working(step, mistake, quantities, solution.numbers, symbols=symbols and not step.uses() & nameless)
        text = _fill(_choose(sentence, dice), quantities, solution.numbers).replace("\0", working)
        texts.append(text[0].upper() + text[1:])
    return texts


def giving_up(exercise: Exercise, truth: Solution, dice: Dice) -> str:
    sentence = dice.pick(frames.GIVE_UP).format(what=exercise.steps[-1].what or "the answer")
    text = _fill(_choose(sentence, dice), exercise.quantities, truth.numbers)
    return text[0].upper() + text[1:]


def _frames(step: Step, last: bool) -> Sequence[str]:
    if step.kind != "work":
        return _PLAIN_FRAMES[step.kind]
    if last:
        return frames.LAST_WITH_REASON if step.why else frames.LAST
    return frames.WORK_WITH_REASON if step.why else frames.WORK


def _suits(frame: str, step: Step, index: int) -> bool:
    """Whether the frame reads well here: no "we know that we", no repeated "gives", no symbol at the start."""
    if step.kind == "derive":
        return True
    return not (
        (frame.startswith("+") and index == 0)
        or (frame.startswith("{why}") and step.why.startswith(("$", "@")))
        or ("that {why}" in frame and (step.why.startswith("we ") or " that " in step.why))
        or ("gives" in frame and "gives" in step.why)
    )


def _working(
    step: Step,
    mistake: Mistake | None,
    quantities: Mapping[str, Quantity],
    numbers: Mapping[str, Number],
    *,
    symbols: bool,
) -> str:
    own = step.quantities[0]
    formula = (mistake.formulas if mistake else {}).get(own.name, step.formulas[own.name])
    result = numbers[own.name]
    sides = [own.symbol]
    if isinstance(formula, str):
        names = names_in(formula)
        if symbols:
            sides.append(latex(formula, {name: quantities[name].symbol for name in names}, numbers=not names))
        terms = {name: numbers[name].tex + (DEGREES if quantities[name].unit == DEGREES else "") for name in names}
        sides.append(latex(formula, terms, numbers=True))
    sides = [side for side in dict.fromkeys(sides) if side not in (result.tex, result.tex + DEGREES)]
    equals = r"\approx" if result.rounded else "="
    return f"${' = '.join(sides)} {equals} {result.tex}{own.unit}$"


def _choose(text: str, dice: Dice) -> str:
    return _CHOICE.sub(lambda match: dice.pick(match[1].split("|")), text)


def _fill(text: str, quantities: Mapping[str, Quantity], numbers: Mapping[str, Number]) -> str:
    """Show the values that a text refers to: bare inside mathematics, and with their units outside it."""

    def shown(match: re.Match[str]) -> str:
        if match["terms"]:
            return _sum_of_terms(match["terms"], numbers)
        name = match["name"] or match["bracketed"]
        tex = numbers[name].tex
        if text.count("$", 0, match.start()) % 2 == 0:
            return f"${tex}{quantities[name].unit}$"
        return f"({tex})" if match["bracketed"] and tex.startswith("-") else tex

    return REFERENCE.sub(shown, text)


def _sum_of_terms(terms: str, numbers: Mapping[str, Number]) -> str:
    """`a:x^2, b:x, c` becomes, say, `x^2 - 3x + 2`."""
    text = ""
    for term in terms.split(","):
        name, _, variable = term.strip().partition(":")
        number = numbers[name]
        if number.value:
            size = "" if variable and abs(number.value) == 1 else number.tex.lstrip("-")
            sign = (" - " if text else "-") if number.value < 0 else " + " if text else ""
            text += sign + size + variable
    return text or "0"
