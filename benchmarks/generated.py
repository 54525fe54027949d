"""Composition, leak and speed figures of the generated benchmark: python -m benchmarks.generated [SEEDS]"""

import sys
import time
from collections import Counter
from statistics import mean

from confprobench_hf.sources.generated import generate
from tests.support.leak import leak_auroc, scored_steps


def main(seeds: int) -> None:
    started = time.process_time()
    problems = generate().problems
    written = time.process_time()
    sizes = [len(image.read()) for problem in problems for image in problem.images]
    print(f"CPU time: text {written - started:.1f} s, figures {time.process_time() - written:.1f} s")
    print(f"{len(sizes)} figures: mean {mean(sizes):.0f} bytes, largest {max(sizes)}, total {sum(sizes) / 1e6:.1f} MB")
    texts, shapes, labels, families = scored_steps(problems)
    print(f"leak with characters in place of words: {leak_auroc(texts, shapes, labels, families, characters=True):.3f}")
    print(f"leak when trained on the same families: {leak_auroc(texts, shapes, labels):.3f}")
    for seed in range(seeds):
        problems = generate(seed=seed).problems
        lengths = [len(problem.steps) for problem in problems]
        print(f"seed {seed}: leak on held-out families {leak_auroc(*scored_steps(problems)):.3f}")
        print(f"  steps {sum(lengths)}: {min(lengths)} to {max(lengths)} a solution, mean {mean(lengths):.1f}")
        for title, values in {
            "figures": (min(len(problem.images), 2) for problem in problems),
            "wrong steps in a solution": (min(problem.labels.count(0), 2) for problem in problems),
            "labels": (label for problem in problems for label in problem.labels),
            "error types": (kind for problem in problems for kind in problem.error_types if kind),
        }.items():
            print(f"  {title}: {dict(Counter(values).most_common())}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
