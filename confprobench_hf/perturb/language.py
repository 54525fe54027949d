"""Whether a text is English prose."""

from __future__ import annotations

import re
from functools import lru_cache

from confprobench_hf.perturb.english import word_set
from confprobench_hf.perturb.masking import mask

_WORD = re.compile(r"[^\W\d_]{2,}")
_OTHER_SCRIPT = re.compile(r"[^\W\d_a-zA-Z\u00aa-\u024f\u1e00-\u1eff\u2070-\u218f\U0001d400-\U0001d7ff]{2,}")
# Each list holds only words that the other side does not have.
_ENGLISH = word_set(
    """the and are were been has have this that these those with from which there their they it its to for not but can
    would should than then therefore thus each both because since when what how many you she his our by at be of"""
)
_FOREIGN = word_set(
    """el la los las un una unos del por para que con es son está están hay tiene como pero entonces se su sus lo al de
    le les des du une est sont et dans sur avec pour qui donc nous il elle ce cette au aux pas ont
    der die das den dem ein eine einen einer ist sind und nicht mit von zu im auf für wir ergibt beträgt wird werden
    het een zijn van niet dus op voor wij di che gli della sono quindi abbiamo nel
    os um uma não são da dos das em na com então temos och är att det og er på av til
    jest się nie że oraz więc je jsou bir ve bu için ile olarak yang dan adalah dari untuk ini itu dengan jadi
    của và là các có trong ja että ovat az és hogy egy și în este sunt"""
)


def is_prose(text: str) -> bool:
    """Whether three words or more stand outside formulas and code."""
    return len(_WORD.findall(mask(text).text)) >= 3


def is_foreign(text: str, question: str = "") -> bool:
    """Whether the text is in another language. One with no telling word goes by its question."""
    return (_lead(text) or _lead(question)) < 0


@lru_cache(maxsize=256)
def _lead(text: str) -> int:
    """How many more signs there are of English than of any other language."""
    visible = mask(text).text
    words = re.findall(r"[^\W\d_]{2,}|[àèé]", visible)
    english = sum(word.lower() in _ENGLISH for word in words)
    # An accent in a name says nothing about the language.
    foreign = sum(word.lower() in _FOREIGN or (word.islower() and not word.isascii()) for word in words)
    if not visible.isascii():
        # Scripts without spaces put a whole clause in one run of letters.
        foreign += sum(len(run) // 3 for run in _OTHER_SCRIPT.findall(visible))
    # One stray word, such as the "de" of de Broglie, is no sign.
    return english - (foreign if foreign > 1 else 0)
