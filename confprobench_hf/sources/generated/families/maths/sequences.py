"""An arithmetic sequence from two of its terms, its sums, and a geometric series built on it."""

from confprobench_hf.sources.generated.dice import Dice
from confprobench_hf.sources.generated.form import Exercise, Step, given, work


def pose(dice: Dice, level: int) -> Exercise:
    first, gap, p = dice.whole(2, 30), dice.whole(2, 9), dice.whole(3, 7)
    q = p + dice.whole(3, 8)
    m = q + dice.whole(2, 8)
    n = m + dice.whole(5, 25)
    early, late = first + (p - 1) * gap, first + (q - 1) * gap

    def term(index: int) -> Step:
        return work(
            f"u_{index}",
            f"u_1 + ({index} - 1) * d",
            f"term number {index}",
            "the difference is added once for each step after the first term",
            knowledge=f"u_1 + {index} * d",
            symbolic=f"u_1 + {index} - 1 * d",
        )

    def total(index: int) -> Step:
        return work(
            f"S_{index}",
            f"{index} * (u_1 + u_{index}) / 2",
            f"the sum of the first {index} terms",
            "the terms can be paired from both ends",
            knowledge=[f"{index} * (u_1 + u_{index})", f"{index} * (u_{index} - u_1) / 2"],
            reasoning=f"({index} - 1) * (u_1 + u_{index}) / 2",
        )

    steps = [
        given(f"u_{p}", early, "the earlier of the two known terms", p, late),
        given(f"u_{q}", late, "the later of the two known terms", q, n),
        work(
            "d",
            f"(u_{q} - u_{p}) / ({q} - {p})",
            "the common difference",
            f"$u_{{{q}}} = u_{p} + ({q} - {p})d$ in any arithmetic sequence",
            symbolic=[f"(u_{q} + u_{p}) / ({q} - {p})", f"u_{q} / ({q} - {p}) - u_{p}"],
        ),
        work(
            "u_1",
            f"u_{p} - {p - 1} * d",
            "the first term",
            f"it takes {p - 1} steps to reach term number {p}",
            reasoning=(f"u_{p} - {p} * d", f"takes {p - 1}", f"takes {p}"),
            symbolic=f"u_{p} + {p - 1} * d",
        ),
        term(n),
        total(n),
    ]
    if level:
        steps += [
            term(m),
            total(m),
            work(
                "B",
                f"S_{n} - S_{m}",
                "the sum of the <required|chosen> terms",
                f"the first {m} terms must be left out",
                reasoning=f"S_{n} - S_{m} + u_{m}",
            ),
        ]
    if level == 2:
        steps += [
            work(
                "r",
                f"u_{m} / u_{n}",
                "the common ratio of the geometric series",
                "we must divide the second term by the first",
                knowledge=(f"(u_{n} - u_{m}) / u_{n}", "second term", "difference of the terms"),
            ),
            work(
                "G",
                f"u_{n} / (1 - r)",
                "the sum to infinity",
                "the geometric series converges",
                knowledge=[f"u_{n} / (1 + r)", f"u_{n} * (1 - r)"],
                question=f"u_{m} / (1 - r)",
            ),
            work("D as B - G", "B - G", "the required difference", question=["G - B", "B + G"]),
        ]
    block = f"$u_{{{m + 1}}} + \\dots + u_{{{n}}}$"
    asks = (
        f"<Find|Calculate> the sum of its first {n} terms.",
        f"<Find|Calculate> {block}.",
        f"Let $B$ be the sum {block}, and let $G$ be the sum to infinity of the geometric series whose first term is "
        f"$u_{{{n}}}$ and whose second term is $u_{{{m}}}$. <Find|Calculate> $B - G$.",
    )
    return Exercise(
        f"An arithmetic sequence $u_1, u_2, \\dots$ has $u_{p} = {early}$ and $u_{{{q}}} = {late}$. {asks[level]}",
        steps,
        fractions=True,
    )
