"""Runs by scripted judges that are fairly good, overconfident and a little unsteady, as real ones are."""

import hashlib
import math
import random
import re

from confprobench_hf import api
from confprobench_hf.dataset import DatasetFolder
from confprobench_hf.schema import ERROR_TYPES


def _noise(*seed):
    return random.Random(hashlib.sha256(repr(seed).encode()).digest()).gauss(0, 1)


def _shares(logits):
    total = sum(map(math.exp, logits.values()))
    return {label: math.exp(logit) / total for label, logit in logits.items()}


class FairJudge:
    """Knows the truth of every row in a dataset folder, and sees it through noise that depends on the input."""

    def __init__(self, folder):
        self.rows = {}
        dataset = DatasetFolder.open(folder)
        for entry in dataset.index():
            for row in dataset.variants(entry.id).values():
                self.rows.setdefault(row.texts[0][:12], []).append(row.__class__(**vars(row) | {"images": ()}))

    def __call__(self, prompt):
        text = prompt.text
        starts = (rows for start, rows in self.rows.items() if start in text)
        row = next(r for rows in starts for r in rows if r.question in text and all(t in text for t in r.texts))
        seen = (text, [image.resize((4, 4)).tobytes() for image in prompt.images])
        return getattr(self, f"_{row.task}")(row, prompt, 0.45 * _noise(seen))

    def _steps(self, row, prompt, wobble):
        def p(step):
            kind = row.error_types[step]
            skill = 0 if row.labels[step] else 1.6 + 0.4 * (ERROR_TYPES.index(kind) if kind in ERROR_TYPES else 2)
            return 1 / (1 + math.exp(-(2.2 - skill + 1.6 * _noise(row.id, step) + wobble)))

        if prompt.labels:
            right = p(int(re.findall(r"\[Step (\d+)\]", prompt.text)[-1]) - 1)
            return {"Yes": right, "No": 1 - right}
        lines = (
            f"Step {step + 1}: "
            + (f"correct, {q:.2f}, none" if (q := p(step)) > 0.5 else f"incorrect, {q:.2f}, reasoning")
            for step in range(len(row.steps))
        )
        return "I cannot tell from this image." if _noise(row.id) > 1.9 else "\n".join(lines)

    def _score(self, row, prompt, wobble):
        belief = (row.score or 3) + 0.4 + 0.9 * _noise(row.id) + 0.5 * wobble
        return _shares({label: -1.5 * (int(label) - belief) ** 2 for label in prompt.labels})

    def _pairwise(self, row, prompt, wobble):
        swapped = prompt.text.rfind(row.response_b) < prompt.text.rfind(row.response_a)
        lean = ({"A": 1, "B": -1}.get(row.label, 0) + 1.1 * _noise(row.id)) * (-1 if swapped else 1) + 0.5 + wobble
        return _shares({"A": lean, "B": -lean, "Tie": -0.6})


def fair_run(folder, out, **options):
    api.run(FairJudge(folder), folder, out=out, **{"name": "scripted-judge"} | options)
    return out
