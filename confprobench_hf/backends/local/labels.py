"""The token sequences that spell each label, and the labels' probabilities."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

Spelling = tuple[int, ...]

# Text that a label is tokenised after. On its own, SentencePiece would give it a leading space.
_ANCHORS = ("\n", ":", "a\n", "0")


@dataclass(frozen=True)
class Spellings:
    """The ways in which a model can write each label."""

    of: Mapping[str, frozenset[Spelling]]

    @cached_property
    def branches(self) -> dict[Spelling, list[int]]:
        """Each place after the prompt where the model must be asked, and the tokens that matter there."""
        following: dict[Spelling, set[int]] = {}
        for spellings in self.of.values():
            for spelling in spellings:
                for length, token in enumerate(spelling):
                    following.setdefault(spelling[:length], set()).add(token)
        return {prefix: sorted(tokens) for prefix, tokens in sorted(following.items())}

    def logprobs(self, seen: Mapping[Spelling, float]) -> dict[str, float]:
        """Each label's log-probability, from that of the last token of each sequence in `seen`.

        A spelling gives up the mass of any longer one that it starts, as "1" does to "10". A label of which no
        spelling was seen is left out.
        """

        def logprob(spelling: Spelling, start: int = 0) -> float:
            return sum(seen.get(spelling[: end + 1], -math.inf) for end in range(start, len(spelling)))

        result = {}
        for label, spellings in self.of.items():
            terms = []
            for spelling in sorted(spellings):
                taken = sum(math.exp(logprob(longer, len(spelling))) for longer in self._next_longer[spelling])
                # Below float32's resolution the remainder is unknown, but it is not zero.
                terms.append(logprob(spelling) + math.log(max(1 - taken, 1e-7)))
            if (top := max(terms, default=-math.inf)) > -math.inf:
                result[label] = min(top + math.log(sum(math.exp(term - top) for term in terms)), 0.0)
        return result

    @cached_property
    def _next_longer(self) -> dict[Spelling, list[Spelling]]:
        longer: dict[Spelling, list[Spelling]] = {spelling: [] for group in self.of.values() for spelling in group}
        for spelling in sorted(longer):
            starts = (spelling[:length] for length in range(len(spelling) - 1, 0, -1))
            if (nearest := next((start for start in starts if start in longer), None)) is not None:
                longer[nearest].append(spelling)
        return longer


def spell(tokenizer: Any, labels: tuple[str, ...], lead: str = "") -> Spellings:
    """Spell `labels`, each after `lead`: text before the label that may share a token with it."""
    encode = _continuation_encoder(tokenizer)
    of: dict[str, set[Spelling]] = {label: set() for label in labels}
    for label in labels:
        forms = {label, label.lower(), label.capitalize()} if _is_word(label) else {label}
        for start in (lead, f"{lead} "):
            of[label].update(encode(start + form) for form in forms if form == label or form not in labels)
            # Capitals are rare, and not worth a position of their own in every question.
            if _is_word(label) and label.upper() not in labels and len(shouted := encode(start + label.upper())) == 1:
                of[label].add(shouted)
            # A model with a token for "10" can still write "1" and then "0".
            for shorter in labels:
                if shorter != label and label.startswith(shorter):
                    of[label].add(encode(start + shorter) + encode(label[len(shorter) :]))
    unknown = tokenizer.unk_token_id
    return Spellings({label: frozenset(s for s in group if s and unknown not in s) for label, group in of.items()})


def _is_word(label: str) -> bool:
    return len(label) > 1 and label.isalpha()


def _continuation_encoder(tokenizer: Any) -> Callable[[str], Spelling]:
    def encode(text: str) -> Spelling:
        for anchor in _ANCHORS:
            before = tokenizer.encode(anchor, add_special_tokens=False)
            both = tokenizer.encode(anchor + text, add_special_tokens=False)
            if both[: len(before)] == before:
                return tuple(both[len(before) :])
        return tuple(tokenizer.encode(text, add_special_tokens=False))

    return encode
