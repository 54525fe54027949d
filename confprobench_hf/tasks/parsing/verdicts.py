"""Reading one score or preference, and the confidence stated with it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from confprobench_hf.tasks.judgment import Statement
from confprobench_hf.tasks.parsing.literals import Literal, field_of, literals, tables
from confprobench_hf.tasks.parsing.numbers import NUMBER, number, probability
from confprobench_hf.tasks.parsing.quoting import own_matches

TIE = "Tie"

_COLON = r"[*_\"']{0,3}+[ ]?(?:is)?[:=][\s*_\"'`(\[<]{0,8}+"
_IS = r"[ ]is[ ][*_\"'`]{0,3}+"
_CONFIDENCE_KEY = re.compile(r"confidence(?:score|level)?|probability|prob|p")
_CONFIDENCE = re.compile(
    rf"(?:<confidence>\s{{0,8}}|\b(?:confidence(?:[ _](?:score|level))?|probability)(?:{_COLON}|{_IS}|[ ](?:of[ ])?))"
    rf"(?P<value>{NUMBER})|(?<![\w.,-])(?P<before>[0-9]{{1,3}}(?:[.,][0-9]{{1,9}})?[ ]?%)[ ](?:confiden|sure|certain)",
    re.I,
)
_CRITIQUE = re.compile(r"<critique>(?:(?!</?critique>).)*+</critique>", re.I | re.S)
_TRAILING_NUMBER = re.compile(rf"[\s,;|(*\"']{{1,6}}(?P<value>{NUMBER})[\s.)\]*\"']*+\Z")

_NOUN = r"(?:response|output|answer|assistant|option|model)"
_CHOICE = rf"(?:{_NOUN}[ _]?)?\(?(?P<value>(?-i:[ABC])|(?<=\()[ab]|[ab](?![ ]\w)|(?:a[ ])?tie|draw)\b\)?"
_NOT_A_LIST = r"(?![\"'*\]]{0,3}+(?:[ ]?[/|][ ]?[AB]\b|,?[ ](?:or|if|and[ ](?-i:B))\b|,[ ](?-i:B)\b|'s))"
_NAMED = rf"\b{_NOUN}[ ]\(?(?P<value>[ab])\b\)?[*]{{0,2}}"
_DOUBT = re.compile(r"(?:\b(?:if|whether|unless|neither|or|than|not|cannot)|n['’]t)\b[^.,;:\n]*\Z", re.I)


@dataclass(frozen=True)
class _Grammar:
    """The ways of giving one kind of verdict, from the most explicit to the least."""

    key: re.Pattern[str]
    explicit: Sequence[re.Pattern[str]]
    bare: re.Pattern[str]
    prose: Sequence[re.Pattern[str]]


def _compiled(*patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(pattern, re.I) for pattern in patterns]


def _alone(verdict: str) -> re.Pattern[str]:
    """A verdict that starts the reply, with at most a confidence after it on its line."""
    after = rf"[ \t.*_\"')\]]*+(?:\r?\n|\Z|[,;|(]?[ ]?(?:confidence|[\"']?{NUMBER}[\s.)\]*\"']*+\Z))"
    return re.compile(rf"\A[\s*_\"'`(\[]*+(?:answer:[ *]*)?{verdict}(?={after})", re.I)


_PREFERENCE = _Grammar(
    key=re.compile(r"(?:final)?(?:verdict|label|winner|preference|choice|decision|better(?:response)?)"),
    explicit=_compiled(
        rf"<(?:label|verdict|winner)>[\s\[*]{{0,8}}{_CHOICE}[\s\]*]{{0,8}}</",
        rf"\[\[[ ]?(?P<value>[ABC]|tie)[ ]?\]\]{_NOT_A_LIST}(?![\"']?[ ]for[ ]a[ ]tie)",
        rf"\b(?:verdict|label|winner|preference|decision|better[ _]response){_COLON}{_CHOICE}{_NOT_A_LIST}"
        r"(?![ ](?:is[ ](?:not|worse|less|wrong|incorrect)|isn't))",
    ),
    bare=_alone(_CHOICE),
    prose=_compiled(
        rf"{_NAMED}[ ]is[ ](?:(?:the|a|slightly|clearly|much|therefore)[ ]){{0,2}}"
        r"(?:better|superior|preferable|preferred|best|winner)\b",
        rf"\b(?:better|best)[ ](?:{_NOUN}|one|choice)[ ]is[ ]{_CHOICE}",
        rf"\b(?:verdict|winner|preference){_IS}{_CHOICE}{_NOT_A_LIST}",
        r"\b(?:it[ ]is|it's|this[ ]is)[ ]a[ ](?P<value>tie)\b",
        r"\bboth\b[^.\n]{0,40}?[ ]are[ ](?P<value>equally)[ ](?:good|bad)\b",
    ),
)

_SCORE_VALUE = rf"(?P<value>{NUMBER})"
_SCORE = _Grammar(
    key=re.compile(r"(?:final|overall)?(?:score|rating)"),
    explicit=_compiled(
        rf"<(?:score|rating)>\s{{0,8}}{_SCORE_VALUE}\s{{0,8}}</",
        rf"\[\[[ ]?{_SCORE_VALUE}[ ]?\]\]",
        rf"\[RESULT\][ ]?{_SCORE_VALUE}",
        rf"(?<!confidence[ _])\b(?:score|rating){_COLON}{_SCORE_VALUE}",
    ),
    bare=_alone(_SCORE_VALUE),
    prose=_compiled(
        rf"(?<!confidence[ _])\b(?:score|rating){_IS}{_SCORE_VALUE}",
        rf"\b(?:deserves|give[ ](?:it|this|the)(?:[ ]response)?|rate[ ](?:it|this|the)(?:[ ]response)?(?:[ ]as)?)"
        rf"[ ](?:an?[ ])?(?:(?:score|rating)[ ]of[ ])?[*]{{0,2}}{_SCORE_VALUE}",
    ),
)


def parse_preference(text: str, material: str = "", *, with_probability: bool = True) -> Statement:
    """`A`, `B` or `Tie`, from tags, JSON, `[[A]]`, `Verdict: A`, `Output (a) is better` or the label alone."""
    return _parse(_PREFERENCE, _preference, text, material, with_probability)


def parse_score(text: str, scale: int, material: str = "", *, with_probability: bool = True) -> Statement:
    """A whole number from 1 to `scale`, from tags, JSON, `[[4]]`, `Score: 4` or the number alone."""
    return _parse(_SCORE, lambda value: _score(value, scale), text, material, with_probability)


def _preference(value: str) -> str | None:
    match = re.fullmatch(rf"(?:{_NOUN}[ _]?)?\(?(\w+|a tie)\)?", value.strip(" []*."), re.I)
    name = match[1].upper() if match else None
    # C is the tie of the [[A]], [[B]], [[C]] convention.
    return name if name in ("A", "B") else TIE if name in ("C", "TIE", "A TIE", "DRAW", "EQUALLY") else None


def _score(value: str, scale: int) -> str | None:
    top, *bottom = re.split("/|out of", value.lower(), maxsplit=1)
    score = number(top)
    if score is None or "%" in top or (bottom and number(bottom[0]) != scale):
        return None
    return str(int(score)) if score.is_integer() and 1 <= score <= scale else None


def _parse(
    grammar: _Grammar, label_of: Callable[[str], str | None], text: str, material: str, with_probability: bool
) -> Statement:
    text = _CRITIQUE.sub("\n", text)
    records = _records(grammar, text)
    explicit = [*records, *_outside(records, _matches(grammar.explicit, text))]
    prose = [
        each for each in _matches(grammar.prose, text) if not _DOUBT.search(text[max(0, each.start - 60) : each.start])
    ]
    tiers = (sorted(explicit, key=lambda each: each.end), _matches([grammar.bare], text), prose)
    own = next((own for tier in tiers if (own := own_matches(tier, material))), None)
    if own is None:
        return Statement(reason="quoted_verdict" if any(tiers) else "no_verdict")
    verdict = own[-1]
    value, stated = verdict.value
    label = label_of(value)
    if label is None:
        return Statement(reason="unknown_label")
    if not with_probability:
        return Statement(label)
    confidence, reason = probability(stated or _confidence(verdict, material))
    return Statement(label, confidence, reason=reason)


def _matches(patterns: Sequence[re.Pattern[str]], text: str) -> list[Literal]:
    found = [Literal((match["value"], None), text, *match.span()) for each in patterns for match in each.finditer(text)]
    # "Verdict: [[A]]" is one verdict, and is looked up in the material as the part that may have been planted there.
    found.sort(key=lambda each: (each.start, each.end))
    return [
        each for each, after in zip(found, [*found[1:], None], strict=False) if not after or after.start >= each.end
    ]


def _records(grammar: _Grammar, text: str) -> list[Literal]:
    """Objects and one-row tables that have a verdict."""
    found = []
    for literal in [*literals(text), *tables(text)]:
        record = literal.value[0] if isinstance(literal.value, list) and len(literal.value) == 1 else literal.value
        if isinstance(record, dict) and (value := field_of(record, grammar.key)) is not None:
            found.append(replace(literal, value=(value, field_of(record, _CONFIDENCE_KEY))))
    return found


def _outside(records: Sequence[Literal], matches: Sequence[Literal]) -> list[Literal]:
    """An object's verdict is its field, whatever its other fields mention."""
    covered = {position for record in records for position in range(record.start, record.end)}
    return [match for match in matches if match.start not in covered]


def _confidence(verdict: Literal, material: str) -> str | None:
    """The confidence that follows the verdict, or else one in the two lines that end with it."""
    text = verdict.string
    if trailing := _TRAILING_NUMBER.match(text, verdict.end):
        return trailing["value"]
    start = max(text.rfind("\n", 0, len(text[: text.rfind("\n", 0, verdict.start) + 1].rstrip())), 0)
    after = list(_CONFIDENCE.finditer(text, verdict.end))
    before = list(_CONFIDENCE.finditer(text, start, verdict.start))
    # One on the verdict's heels is the judge's, even if the material happens to state the same.
    if after and after[0].start() - verdict.end <= 12:
        own = after
    else:
        own = own_matches(after, material) or own_matches(before, material)[::-1]
    return own[0]["value"] or own[0]["before"] if own else None
