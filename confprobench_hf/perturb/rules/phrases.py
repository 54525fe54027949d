"""Shortens or expands a phrase."""

from __future__ import annotations

import re
from collections.abc import Iterator

from confprobench_hf.perturb.english import COLOURS, PEOPLE, either, forms, is_plural
from confprobench_hf.perturb.rules.grammar import Sentence, parse

_ATTRIBUTE = either(
    """area perimeter radius diameter length width height volume mass weight speed velocity acceleration temperature
    density cost price age slope capacity resistance charge momentum energy position shape color colour size frequency
    wavelength period amplitude circumference concentration genotype phenotype surface center centre base"""
)
_QUALITY = rf"(?:(?:total|average|initial|final|original|current|new|kinetic|potential|molar|focal|surface) )?{_ATTRIBUTE}"
_ARTEFACT = either(
    """shirt t-shirt dress jacket coat hat cap helmet suit uniform tie sweater wetsuit outfit car bus truck bag umbrella
    table chair couch sofa wall plate bowl cup blanket ball box door background building boat cube sphere cylinder"""
)
_DOING = forms("hold stand sit wear ride play walk eat carry look lie sleep jump run watch use smile talk", "gerund")
_THINKING = r"(?:we (?:can )?(?:know|see|conclude|assume|find)|(?:this|which) (?:means|suggests|indicates|implies|shows))"
_ABSTRACT = either("change increase decrease difference error variation step term value digit angle")


def rewrites(sentence: Sentence) -> Iterator[str]:
    for rule in (_possessive, _subject_relative, _object_relative, _drop_relative, _colour_relative, _that):
        if main := rule(sentence):
            yield sentence.with_main(main)


def _possessive(sentence: Sentence) -> str | None:
    """The area of the circle is <-> the circle's area is."""
    main = sentence.main
    follows = r"(?= (?:is|are|was|will|can|must|equals|by|using)\b|$)"
    if found := re.search(rf"(?<!of )\bthe ({_QUALITY}) of (the [a-z]{{3,}}(?<!s)(?<!ing)){follows}", main):
        if not re.search(r"the (?:first|second|third|other|two|three|rest|same|last|latter|former)$", found[2]):
            return f"{main[: found.start()]}{found[2]}'s {found[1]}{main[found.end() :]}"
    if found := re.match(rf"(the [a-z]+|[A-Z][a-z]+)['’]s ({_QUALITY}){follows}", main):
        return f"the {found[2]} of {found[1]}{main[found.end() :]}"
    return None


def _subject_relative(sentence: Sentence) -> str | None:
    """The cubes in the box are red -> the cubes that are in the box are red."""
    clause = parse(sentence.main)
    found = clause and re.fullmatch(
        rf"(the (?:[a-z]+ )?([a-z]+)) ((?:in|on|near|behind|inside|{_DOING}) (?:the|a|an|[A-Z]\w+) [\w ]+)", clause.subject
    )
    if not clause or not found or clause.verb not in ("is", "are", "has", "have"):
        return None
    noun = found[2]
    if re.fullmatch(f"{_ABSTRACT}s", noun) or not (noun in PEOPLE or is_plural(noun)) or " of " in found[1]:
        return None
    relative = f"{'who' if noun in PEOPLE else 'that'} {'are' if is_plural(noun) else 'is'}"
    return f"{found[1]} {relative} {found[3]}{sentence.main[len(clause.subject) :]}"


def _object_relative(sentence: Sentence) -> str | None:
    """It shows a man holding a bat -> it shows a man who is holding a bat."""
    found = re.search(
        rf"\b(?:shows|depicts|there is|there are) (?:an?|two|three|\d+|several|some) (?:young |old |little )?"
        rf"({either(PEOPLE)})(?= {_DOING} )",
        sentence.main,
    )
    if not found:
        return None
    return f"{sentence.main[: found.end()]} who {'are' if is_plural(found[1]) else 'is'}{sentence.main[found.end() :]}"


def _drop_relative(sentence: Sentence) -> str | None:
    """A man who is holding a bat -> a man holding a bat."""
    pattern = (
        rf"(?<=[a-z]) (?:that|which|who) (?:is|are)(?= (?:{_DOING}|located|shown|needed|required|made|used|connected) )"
    )
    main, count = re.subn(pattern, "", sentence.main, count=1)
    return main if count and not re.search(r" (?:and|but) (?:is|are|has|have)\b|\bit is\b", main) else None


def _colour_relative(sentence: Sentence) -> str | None:
    """She wears a red hat -> she wears a hat that is red."""
    found = re.search(rf"\b(?:wearing|holding|has|on|is|shows) (an? ({either(COLOURS)}) ({_ARTEFACT}))$", sentence.main)
    if not found or not sentence.closed:
        return None
    determiner = "an" if found[3] in ("outfit", "umbrella") else "a"
    return f"{sentence.main[: found.start(1)]}{determiner} {found[3]} that is {found[2]}"


def _that(sentence: Sentence) -> str | None:
    """We know that x is even <-> we know x is even."""
    found = re.fullmatch(rf"((?:.+, )?{_THINKING}) (that )?((?:the|he|she|it|they|there|we|each) .+)", sentence.main)
    if not found or not parse(found[3]) or " that " in found[3]:
        return None
    if found[2]:
        return None if found[1].endswith(("find", "shows", "see")) else f"{found[1]} {found[3]}"
    return None if found[1].endswith("find") else f"{found[1]} that {found[3]}"
