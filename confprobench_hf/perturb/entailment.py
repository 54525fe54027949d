"""The optional check by a natural language inference model."""

from __future__ import annotations

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

from confprobench_hf.errors import BackendError

THRESHOLD = 0.5
_BATCH = 8


def changed_part(original: str, candidate: str) -> list[tuple[str, str]]:
    """The runs of sentences that differ, in pairs."""
    old, new = (re.split(r"(?<=[.!?])\s+|\n+", text) for text in (original, candidate))
    pairs: list[tuple[str, str]] = []
    for operation, *ends in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        before, after = old[ends[0] : ends[1]], new[ends[2] : ends[3]]
        if operation != "equal":
            aligned = len(before) == len(after)
            pairs += zip(before, after, strict=True) if aligned else [(" ".join(before), " ".join(after))]
    return pairs


class Entailment:
    """A Hub or local sequence classifier, one of whose labels is `entailment`."""

    def __init__(self, model: str, *, dtype: str = "float32") -> None:
        import torch
        from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

        advice = "Give a model that was trained on MNLI, such as facebook/bart-large-mnli."
        try:
            config = AutoConfig.from_pretrained(model, trust_remote_code=False)
            labels = [index for index, label in config.id2label.items() if str(label).lower().startswith("entail")]
            if len(labels) != 1:
                raise BackendError(f"--entailment {model} has no label named entailment. {advice}")
            self._tokenizer = AutoTokenizer.from_pretrained(model, trust_remote_code=False)
            self._model = AutoModelForSequenceClassification.from_pretrained(
                model, dtype=getattr(torch, dtype), trust_remote_code=False, use_safetensors=True
            )
        except (OSError, ValueError) as error:
            raise BackendError(
                f"--entailment {model} cannot be loaded ({str(error).splitlines()[0]}). {advice}"
            ) from None
        self._model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu").eval()
        self._label = int(labels[0])
        # RoBERTa counts two positions that no token can use.
        self._limit = min(self._tokenizer.model_max_length, getattr(config, "max_position_embeddings", 512) - 2)
        self.description: dict[str, Any] = {
            "model": model,
            "revision": getattr(config, "_commit_hash", None),
            "threshold": THRESHOLD,
        }

    def both_ways(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """For each pair, the lower of the probabilities that one text entails the other.

        A pair that is too long for the model is read by its changed sentences. One still too long gets 0.
        """
        parts = [[pair] if self._length(pair) <= self._limit else changed_part(*pair) for pair in pairs]
        lengths = {way: self._length(way) for found in parts for part in found for way in (part, part[::-1])}
        readable = sorted((way for way, length in lengths.items() if length <= self._limit), key=lengths.__getitem__)
        scores: dict[tuple[str, str], float] = {}
        for start in range(0, len(readable), _BATCH):
            batch = readable[start : start + _BATCH]
            scores.update(zip(batch, self._probabilities(batch), strict=True))
        return [min((scores.get(way, 0) for part in found for way in (part, part[::-1])), default=1) for found in parts]

    def _length(self, pair: tuple[str, str]) -> int:
        return len(self._encode([pair])["input_ids"][0])

    def _encode(self, pairs: Sequence[tuple[str, str]], **options: Any) -> Any:
        # A literal "</s>" in a text would otherwise be taken for the end of it.
        first, second = ([pair[side] for pair in pairs] for side in (0, 1))
        return self._tokenizer(first, second, split_special_tokens=True, verbose=False, **options)

    def _probabilities(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        import torch

        with torch.inference_mode():
            logits = self._model(**self._encode(pairs, padding=True, return_tensors="pt").to(self._model.device)).logits
        return list(logits.float().softmax(-1)[:, self._label].tolist())
