"""Finding LaTeX formulas in text, and writing them as MathML, which a browser draws without a script."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markupsafe import Markup, escape

_FORMULA = re.compile(
    r"""
      (?<!\\)\$\$(?P<dollars>.{1,2000}?)\$\$
    | \\\[(?P<brackets>.{1,2000}?)\\\]
    | \\\((?P<parentheses>.{1,1000}?)\\\)
    | (?P<environment>\\begin\{(?P<name>[a-zA-Z]{1,20}\*?)\}.{1,2000}?\\end\{(?P=name)\})
    | (?P<box>\\boxed\{(?:[^{}]|\{[^{}]{0,200}\}){1,200}\})
    | (?<![\\\d])\$(?P<dollar>(?:\\.|[^$\\\n]){1,1000})\$(?!\d)
    """,
    re.VERBOSE | re.DOTALL,
)
_BODIES = ("dollars", "brackets", "parentheses", "environment", "box", "dollar")
_PROSE = re.compile(r"[\w,.]\s+[a-z]{2,}\b")
# A macro can expand without end.
_UNREADABLE = re.compile(r"\\(?:[gex]?def|let|(?:re)?new(?:command|environment))(?![a-zA-Z])")
# The converter would drop what follows a percent sign, slant a one-letter unit, and not line up `aligned`.
_REPAIRS = {
    r"(?<!\\)%": r"\\%",
    r"\\mathrm\{([A-Za-z])\}": r"\\text{\1}",
    r"\\(begin|end)\{(?:aligned|align|eqnarray\*?|gathered|gather\*?)\}": r"\\\1{align*}",
}
_REFERENCE = re.compile(r"&#x([0-9A-Fa-f]{1,5});")

_TOKENS = ("mi", "mn", "mo", "mtext", "mspace")
_LAYOUTS = (
    *("mrow", "mfrac", "msqrt", "mroot", "msub", "msup", "msubsup", "munder", "mover", "munderover"),
    *("mtable", "mtr", "mtd", "mstyle", "menclose"),
)
_SWITCH = re.compile("true|false")
_ATTRIBUTES = {
    **dict.fromkeys(("stretchy", "accent", "fence", "displaystyle", "movablelimits"), _SWITCH),
    "mathvariant": re.compile("normal|bold"),
    "form": re.compile("prefix|infix|postfix"),
    "linethickness": re.compile("0"),
    "width": re.compile(r"[0-2](\.\d+)?em"),
    "columnalign": re.compile("left|center|right"),
    "notation": re.compile("[a-z ]+"),
}
_RELATIONS = set("=≈<>≤≥≠≡→⇒⟹⇌")
_FUNCTION = re.compile(r"(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?|log|ln|lg|exp|det|gcd")
_THIN_SPACE = '<mspace width="0.17em"></mspace>'


def split(text: str) -> Iterator[tuple[str, str | None]]:
    """The text in pieces, each as it was written, with its LaTeX if it is a formula."""
    done = position = 0
    while match := _FORMULA.search(text, position):
        if match["dollar"] and _is_money(match["dollar"]):
            position = match.start() + 1
            continue
        yield text[done : match.start()], None
        yield match[0], next(match[name] for name in _BODIES if match[name])
        done = position = match.end()
    yield text[done:], None


def _is_money(between: str) -> bool:
    """Whether what stands between two dollar signs is the text between two prices."""
    if re.search(r"\\[a-zA-Z]|[\^_]", between):
        return between[0].isdigit() and between[-1].isspace() and bool(_PROSE.search(between))
    if between[0].isspace() != between[-1].isspace() or not between.strip():
        return True
    return not between[0].isalpha() and bool(_PROSE.search(between))


@lru_cache(maxsize=1024)
def mathml(latex: str, display: bool = False) -> Markup | None:
    """The formula, in pieces between which a line may break. None if any of it cannot be shown faithfully."""
    if _UNREADABLE.search(latex):
        return None
    try:
        (row,) = convert_to_element(_prepared(latex))
        pieces, relations = [""], 0
        for element, written in zip(row, _children(row), strict=True):
            is_relation = element.tag == "mo" and _text(element) in _RELATIONS
            if is_relation and relations:
                pieces.append("")
            relations += is_relation
            pieces[-1] += written
    except Exception:  # The converter's errors have no common base.
        return None
    if not pieces[0]:
        return None
    opening = '<math displaystyle="true">' if display else "<math>"
    drawn = "".join(f"{opening}{piece}</math>" for piece in pieces)
    return Markup(f'<span class="display">{drawn}</span>' if display else drawn)


def _prepared(latex: str) -> str:
    for pattern, replacement in _REPAIRS.items():
        latex = re.sub(pattern, replacement, latex)
    return latex


def _text(element: Element) -> str:
    return _REFERENCE.sub(lambda match: chr(int(match[1], 16)), element.text or "")


def _children(parent: Element) -> list[str]:
    written = [_written(child) for child in parent]
    if parent.tag in ("mrow", "mtd"):
        for place, child in enumerate(parent):
            if child.tag == "mi" and _FUNCTION.fullmatch(_text(child)):
                written[place] = _THIN_SPACE + written[place] + _THIN_SPACE
    return written


def _written(element: Element) -> str:
    """The converter's own writer lets markup through, so only known tags and attributes are copied."""
    text = _text(element)
    if re.match(r"\\[a-zA-Z]", text) or (element.tag == "mi" and element.text == "&"):
        raise ValueError(f"{text} is not known.")
    tag = element.tag if element.tag in (*_TOKENS, *_LAYOUTS) else "mrow"
    attributes = "".join(
        f' {name}="{value}"'
        for name, value in element.attrib.items()
        if name in _ATTRIBUTES and _ATTRIBUTES[name].fullmatch(value)
    )
    if tag == "mo" and text == "/":
        attributes += ' lspace="0" rspace="0"'
    return f"<{tag}{attributes}>{escape(text)}{''.join(_children(element))}</{tag}>"
