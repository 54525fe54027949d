"""The fast path: every token that prompts share is computed once, and all the rest in a few passes."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from confprobench_hf.backends.local.attention import NotPackableError, Store, TreePass, tree_attention
from confprobench_hf.backends.local.forward import Forward
from confprobench_hf.backends.local.kernels import onednn
from confprobench_hf.backends.local.prompts import NO_IMAGES, Prompt, Stem, Tokens, as_tokens, common_length

# On a CPU, small blocks skip more of the mask and small passes stay in the processor's cache.
_CPU_BLOCK, _CPU_PASS = 96, 1024
_GPU_BLOCK = 1024


@dataclass(frozen=True)
class _Branch:
    """A prompt, and the slot of each of its tokens."""

    prompt: Prompt
    slots: Tokens


@dataclass(frozen=True)
class _Root:
    slots: Tokens
    offset: int
    """The position of a token of text, less its depth."""


class PackedReader:
    """Reads prompts as a prefix tree, and holds its keys and values until told to forget them."""

    def __init__(self, forward: Forward, batch_tokens: int) -> None:
        self._forward = forward
        on_cpu = forward.device.type == "cpu"
        self._pass_tokens = min(batch_tokens, _CPU_PASS) if on_cpu else batch_tokens
        self._block_size = _CPU_BLOCK if on_cpu else _GPU_BLOCK
        text_config = forward.model.config.get_text_config()
        if getattr(text_config, "attn_temperature_tuning", False):
            # This starts only after thousands of tokens, so the check would not see it.
            raise NotPackableError("it scales attention by a token's place in the input")
        self._layers = text_config.num_hidden_layers
        self._configs = [text_config, forward.decoder.config]
        self._store = Store()
        self._depth = as_tokens([])
        self._roots = {NO_IMAGES: _Root(as_tokens([]), 0)}
        self._branches: list[_Branch] = []

    def logits(self, prompts: Sequence[Prompt], *, growing: bool = False) -> torch.Tensor:
        """The logits of the token after each prompt. All prompts are held, whether or not they are `growing`."""
        order = sorted(range(len(prompts)), key=lambda index: prompts[index].order)
        for index in order:
            if prompts[index].stem not in self._roots:
                self._run_stem(prompts[index].stem)

        start = end = len(self._depth)
        grown: list[tuple[_Branch, int]] = []
        last_slots = np.empty(len(prompts), dtype=np.int64)
        for index in order:
            branch, new = self._add(prompts[index], start, end)
            last_slots[index] = branch.slots[-1]
            if new:
                grown.append((branch, new))
                end += new
        reads, places = np.unique(last_slots - start, return_inverse=True)
        logits = self._run_text(grown, reads)
        return logits[torch.from_numpy(places).to(logits.device)]

    def forget(self) -> None:
        """Free everything but the last prompt, which the next ones in order have most in common with."""
        if not self._branches:
            return
        last = self._branches[-1]
        stem, slots = last.prompt.stem, np.arange(len(last.slots))
        in_place = common_length(last.slots, slots)
        self._store.move(last.slots[in_place:], in_place)
        self._depth = slots
        self._branches = [_Branch(last.prompt, slots)]
        root = _Root(slots[: len(stem.tokens)], self._roots[stem].offset)
        self._roots = {NO_IMAGES: self._roots[NO_IMAGES], stem: root}

    def _add(self, prompt: Prompt, start: int, end: int) -> tuple[_Branch, int]:
        """Put a prompt into the tree, with its new tokens in the slots from `end`. Returns how many are new."""
        place = bisect_left(self._branches, prompt.order, key=lambda branch: branch.prompt.order)
        slots = self._roots[prompt.stem].slots
        for neighbour in self._branches[max(place - 1, 0) : place + 1]:
            if (shared := prompt.shared_with(neighbour.prompt)) > len(slots):
                slots = neighbour.slots[:shared]
        if len(slots) == len(prompt) and slots[-1] < start:
            # Logits are not kept, so a token from an earlier call is run again.
            slots = slots[:-1]
        new = len(prompt) - len(slots)
        branch = _Branch(prompt, np.concatenate([slots, np.arange(end, end + new)]))
        extends = place > 0 and prompt.shared_with(before := self._branches[place - 1].prompt) == len(before)
        self._branches[place - extends : place] = [branch]
        return branch, new

    def _run_stem(self, stem: Stem) -> None:
        start, depth = len(self._depth), np.arange(len(stem.tokens))
        self._depth = np.concatenate([self._depth, depth])
        with self._tree_pass(start, [start + depth], np.zeros_like(depth), depth[-1:]):
            offset, _ = self._forward.run_stem(stem, use_cache=False)
        self._roots[stem] = _Root(start + depth, offset)

    def _run_text(self, grown: Sequence[tuple[_Branch, int]], reads: Tokens) -> torch.Tensor:
        start, counts = len(self._depth), [new for _, new in grown]
        paths = [branch.slots for branch, _ in grown]
        tokens = np.concatenate([branch.prompt.text[-new:] for branch, new in grown])
        depth = np.concatenate([np.arange(len(branch.slots) - new, len(branch.slots)) for branch, new in grown])
        positions = depth + np.repeat([self._roots[branch.prompt.stem].offset for branch, _ in grown], counts)
        branch_of = np.repeat(np.arange(len(grown)), counts)
        self._depth = np.concatenate([self._depth, depth])
        self._store.reserved = len(self._depth)

        logits = []
        for rows in np.array_split(np.arange(len(tokens)), -(-len(tokens) // self._pass_tokens)):
            wanted = reads[(reads >= rows[0]) & (reads <= rows[-1])] - rows[0]
            keep = wanted if len(wanted) else as_tokens([0])
            inputs = self._forward.inputs(NO_IMAGES, tokens[rows])
            inputs |= {"position_ids": self._forward.tensor(positions[rows]), "use_cache": False}
            with self._tree_pass(start + int(rows[0]), paths, branch_of[rows], keep):
                logits.append(self._forward(inputs, self._forward.tensor(keep)[0])[0][: len(wanted)])
        return torch.cat(logits)

    @contextmanager
    def _tree_pass(self, start: int, paths: Sequence[Tokens], branch: Tokens, reads: Tokens) -> Iterator[None]:
        depth = self._depth[: start + len(branch)]
        tree_pass = TreePass(self._store, start, paths, branch, depth, reads, self._layers, self._block_size)
        with (
            tree_attention(self._configs, tree_pass),
            _last_mlp_only_at(self._forward.decoder, reads, len(branch)),
            onednn(self._forward.onednn_layers),
        ):
            yield


@contextmanager
def _last_mlp_only_at(decoder: Any, reads: Tokens, count: int) -> Iterator[None]:
    """Nothing follows the last layer, so its feed-forward block matters only where logits are read."""
    layers = getattr(decoder, "layers", None)
    mlp = getattr(layers[-1], "mlp", None) if layers else None
    if mlp is None or len(reads) == count:
        yield
        return
    rows = torch.from_numpy(reads)
    narrowed = False

    def narrow(module: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        nonlocal narrowed
        narrowed = len(arguments) == 1 and not keywords and arguments[0].shape[:2] == (1, count)
        return ((arguments[0][:, rows],), keywords) if narrowed else None

    def widen(module: Any, arguments: Any, output: Any) -> Any:
        if not narrowed:
            return None
        states = output[0] if isinstance(output, tuple) else output
        whole = states.new_zeros(1, count, states.shape[-1])
        whole[:, rows] = states
        return (whole, *output[1:]) if isinstance(output, tuple) else whole

    with mlp.register_forward_pre_hook(narrow, with_kwargs=True), mlp.register_forward_hook(widen):
        yield
