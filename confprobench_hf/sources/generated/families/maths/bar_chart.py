"""The mean, variance or standard deviation of a frequency distribution."""

from confprobench_hf.sources.generated.canvas import Canvas, Figure
from confprobench_hf.sources.generated.chart import Axis, Chart
from confprobench_hf.sources.generated.dice import Dice
from confprobench_hf.sources.generated.form import Exercise, read, work

_SURVEYS = (
    ("pupils", "books", "read last month"),
    ("households", "parcels", "received in a week"),
    ("anglers", "fish", "caught in a day"),
    ("customers", "items", "bought on one visit"),
)


def draw(canvas: Canvas, people: str, things: str, first: int, counts: list[int]) -> None:
    x = Axis(f"Number of {things}", first - 1, first + len(counts), 1)
    chart = Chart(canvas, x, Axis(f"Number of {people}", 0, 14, 1))
    for value, count in enumerate(counts, first):
        chart.bar(value, count, 0.56)


def pose(dice: Dice, level: int) -> Exercise:
    people, things, when = dice.pick(_SURVEYS)
    first, counts = dice.whole(2, 4), [dice.whole(2, 13) for _ in range(dice.pick(((3, 4), (4, 5), (7, 8, 9))[level]))]
    values = range(first, first + len(counts))
    steps = []
    for x, count in zip(values, counts, strict=True):
        steps.append(
            read(f"f_{x}", count, f"the number of {people} with {x} {things}", count - 1, count + 1, count + 2)
        )
        if level == 2:
            steps.append(
                work(f"t_{x}", f"{x} * f_{x}", f"the number of {things} <for|in> this group", reasoning=f"{x} + f_{x}")
            )
    total = " + ".join(f"t_{x}" if level == 2 else f"{x} * f_{x}" for x in values)
    steps += [
        work(
            "N",
            " + ".join(f"f_{x}" for x in values),
            f"the total number of {people}",
            reasoning=" + ".join(f"f_{x}" for x in values[1:]),
            question=" + ".join(map(str, values)),
        ),
        work(
            "S",
            total,
            f"the total number of {things}",
            "each value counts as often as it <occurs|appears>",
            reasoning=" + ".join(map(str, values)),
        ),
        work(
            "mu",
            "S / N",
            "the mean",
            "the total is shared <equally|evenly> among everyone in the survey",
            reasoning=f"S / {len(counts)}",
            knowledge="N / S",
        ),
    ]
    if level:
        steps += [
            work(
                "Q",
                " + ".join(f"{x}**2 * f_{x}" for x in values),
                "the sum of the squares of all the observations",
                reasoning=" + ".join(f"{x} * f_{x}**2" for x in values),
            ),
            work(
                "V",
                "Q / N - mu**2",
                "the variance",
                "we must subtract the square of the mean from the mean square",
                symbolic=["Q / N - mu", "(Q - mu**2) / N"],
            ),
        ]
    if level == 2:
        steps += [
            work("sigma", "sqrt(V)", "the standard deviation", knowledge=["V / 2", "V**2", "sqrt(V / N)"]),
            work(
                "c [%]",
                "100 * sigma / mu",
                "the standard deviation as a percentage of the mean",
                question=["100 * V / mu", "100 * mu / sigma"],
            ),
        ]
    asks = ("the mean", "the population variance", "the population standard deviation as a percentage of the mean")
    return Exercise(
        f"In a survey, some {people} <said|reported> how many {things} they {when}. The bar chart shows the results. "
        f"<Calculate|Find|Work out> {asks[level]}.",
        steps,
        [Figure(draw, people=people, things=things, first=first, counts=counts)],
        source="<chart|bar chart>",
    )
