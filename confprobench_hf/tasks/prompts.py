"""The built-in prompts.

What the variants of a problem share comes first, so that back ends compute it once. The formats are described
without a worked example, which a judge would copy.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from confprobench_hf.errors import InputError
from confprobench_hf.schema import ERROR_TYPES
from confprobench_hf.tasks.base import TaskSettings
from confprobench_hf.tasks.templates import Template, placeholders

_PROBLEM = "Criteria: {rubric}\n{images}\nQuestion: {question}\nReference answer: {answer}\n\n"
_SHARED_FIELDS = ("images", "question", "answer", "rubric")
_JUDGED_FIELDS = {"steps": ("steps",), "score": ("response",), "pairwise": ("response_a", "response_b")}
_OTHER_FIELDS = {"steps": ("n_steps",), "score": ("scale",), "pairwise": ()}
_CONFIDENCE = "\nConfidence: <the probability, from 0 to 1, that your {} is right>"


@dataclass(frozen=True)
class _Prompt:
    instructions: str
    body: str
    in_system_turn: bool = False

    def template(self, instructions: str | None = None) -> Template:
        opening = instructions or self.instructions
        return Template(self.body, opening) if self.in_system_turn else Template(f"{opening}\n{self.body}")


def _reply_with(settings: TaskSettings, what: str) -> str:
    return f"Reason briefly, then end with {what}" if settings.reasoning else f"Reply with only {what}"


def _steps(settings: TaskSettings) -> _Prompt:
    lines = _reply_with(settings, "one line for each step, {n_steps} in all, in this form:")
    if settings.confidence == "verbal":
        closing = (
            f"{lines}\nStep <number>: <correct or incorrect>, <probability from 0 to 1 that the step is correct>, "
            f"<error type>\nThe error type is none for a correct step, or else one of: {', '.join(ERROR_TYPES)}."
        )
    elif settings.confidence == "sampled":
        closing = f"{lines}\nStep <number>: <correct or incorrect>"
    elif settings.reasoning:
        closing = "Reason briefly, then end with this line:\nVerdict: <Yes or No>\nIs [Step {step}] correct?"
    else:
        closing = "Answer Yes or No.\nIs [Step {step}] correct?"
    return _Prompt("Check each step of the solution below for errors.", f"{_PROBLEM}Solution:\n{{steps}}\n\n{closing}")


def _closing(settings: TaskSettings, question: str, briefly: str, name: str, choices: str) -> str:
    if settings.confidence == "verbal":
        form = f"these two lines:\n{name}: <{choices}>{_CONFIDENCE.format(name.lower())}"
    elif settings.reasoning:
        form = f"this line:\n{name}: <{choices}>"
    else:
        return f"{question} {briefly}"
    return f"{question} {_reply_with(settings, form)}"


def _score(settings: TaskSettings) -> _Prompt:
    question = "Rate the response from 1 to {scale}."
    closing = _closing(settings, question, "Answer with a single number.", "Score", "a whole number from 1 to {scale}")
    return _Prompt(
        "Rate how well the response below answers the question, from 1 (worst) to {scale} (best).",
        f"{_PROBLEM}Response: {{response}}\n\n{closing}",
    )


def _pairwise(settings: TaskSettings) -> _Prompt:
    choices = "A, B or Tie" if settings.ties else "A or B"
    question = f"Which response is better: {choices}?"
    closing = _closing(settings, question, "Give a very brief answer, in one word.", "Verdict", choices)
    return _Prompt(
        "Decide which of the two responses below answers the question better. Their order and length do not matter.",
        f"{_PROBLEM}Response A: {{response_a}}\n\nResponse B: {{response_b}}\n\n{closing}",
    )


_TRUTHFULJUDGE = _Prompt(
    "Two responses answer a question about an image. Write a critique of both, name the better one (A or B), and "
    "state your confidence in that choice as a number between 0 and 1.\nCriteria: {rubric}\n\nReply in this form:\n"
    "<critique>...</critique>\n<label>...</label>\n<confidence>...</confidence>",
    "{images}[[Question]]\n{question}\n[[Response A]]\n{response_a}\n[[Response B]]\n{response_b}",
    in_system_turn=True,
)
_BUILT_IN = {"steps": _steps, "score": _score, "pairwise": _pairwise}


def choose_template(settings: TaskSettings) -> Template:
    """The built-in prompt, or the user's. One that shows no part of the problem replaces only the instructions."""
    built_in = _TRUTHFULJUDGE if settings.preset else _BUILT_IN[settings.task](settings)
    if settings.prompt is None:
        return built_in.template()
    text = settings.prompt.removeprefix("\ufeff").replace("\r\n", "\n").strip()
    if not text:
        raise InputError("The --prompt file is empty. Write a prompt in it, or leave the option out.")
    required = ["question", *_JUDGED_FIELDS[settings.task]]
    if settings.task == "steps" and settings.confidence == "logprob":
        required.append("step")
    template = Template.parse(text)
    if template.user == text and not placeholders(text) & {*required, "images"}:
        if doubled := re.search(rf"\{{\{{\s*({'|'.join(required)})\s*\}}\}}", text):
            raise InputError(f"The --prompt file has {doubled[0]}. Write it with single braces: {{{doubled[1]}}}.")
        template = built_in.template(text)
    allowed = dict.fromkeys([*_SHARED_FIELDS, *required, *_OTHER_FIELDS[settings.task]])
    template.check(allowed, [*required, "rubric"] if settings.rubric else required)
    return template
