"""The reactions at the two supports of a loaded beam."""

from confprobench_hf.sources.generated.canvas import Canvas, Figure, Point
from confprobench_hf.sources.generated.dice import Dice
from confprobench_hf.sources.generated.form import Exercise, read, work


def draw(canvas: Canvas, supports: tuple[int, int], loads: list[tuple[int, int]]) -> None:
    def at(x: float, y: float) -> Point:
        return 36 + 44 * x, y

    canvas.line(at(0, 84), at(10, 84), width=1.4)
    for metre in range(11):
        canvas.line(at(metre, 84), at(metre, 180), colour="pale", width=1)
        canvas.line(at(metre, 78), at(metre, 90), width=1.4)
        canvas.text(at(metre, 64), str(metre), size=15)
    canvas.text((256, 36), "Position (m)", size=15)
    canvas.box(at(5, 190), 440, 20, fill="tint")
    for place, name in zip(supports, "AB", strict=True):
        canvas.polygon(at(place, 180), at(place - 0.45, 140), at(place + 0.45, 140), fill="white")
        canvas.text(at(place, 152), name)
    for count, (place, force) in enumerate(loads):
        top = 320 if count % 2 else 270
        canvas.arrow(at(place, top), at(place, 201), colour="red", width=2.6)
        canvas.text(at(place, top + 14), f"{force} N")


def pose(dice: Dice, level: int) -> Exercise:
    left, right, weight = dice.whole(1, 2) if level else 0, dice.whole(8, 10), dice.whole(100, 400, 20)
    count = dice.pick(((1, 2), (2, 3), (4, 5))[level])
    loads = list(
        zip(sorted(dice.sample(range(left + 1, right), count)), dice.sample(range(50, 900, 10), count), strict=True)
    )
    steps = [read("x_A [m]", left, "the position of support A", left - 1, left + 1)] if level else []
    origin = " - x_A" if level else ""
    for n, (place, force) in enumerate(loads, 1):
        which = ("first", "second", "third", "fourth", "fifth")[n - 1] + " load" if count > 1 else "load"
        steps += [
            read(f"F_{n} [N]", force, f"the size of the {which}", loads[n - 2][1], force + 100),
            read(f"x_{n} [m]", place, "the position of this load", place - 1, place + 1),
            work(
                f"M_{n} [N m]",
                f"F_{n} * (x_{n}{origin})",
                "the moment of this load about A",
                dice.pick(("a moment is a force times its distance from the pivot", "")),
                reasoning=f"F_{n} * x_{n}" if level else f"F_{n} * ({right} - x_{n})",
                knowledge=f"F_{n} / (x_{n}{origin})",
            ),
        ]
    moments, forces = (" + ".join(f"{letter}_{n}" for n in range(1, count + 1)) for letter in "MF")
    if level:
        steps.append(
            work(
                "M_W [N m]",
                "W * (5 - x_A)",
                "the moment of the beam's weight about A",
                "the weight of a uniform beam acts at its middle",
                knowledge=("W * (10 - x_A)", "middle", "far end"),
                reasoning="W * 5",
            )
        )
    total = moments + " + M_W" if level else moments
    steps += [
        read("x_B [m]", right, "the position of support B", right - 1, 10),
        work(
            "R_B [N]",
            f"({total}) / (x_B{origin})",
            "the reaction at B",
            "the moments about A must <balance|cancel>",
            symbolic=f"({total}) * (x_B{origin})",
            reasoning=f"({total}) / 10",
            question=f"({moments}) / (x_B{origin})",
        ),
        work(
            "R_A [N]",
            f"{forces}{' + W' if level else ''} - R_B",
            "the reaction at A",
            "the upward forces must <equal|match> the downward forces",
            question=f"{forces} - R_B",
            symbolic=f"{forces}{' + W' if level else ''} + R_B",
        ),
    ]
    beam = "A uniform beam of weight @W" if level else "A beam of negligible weight"
    return Exercise(
        f"{beam} rests horizontally on supports A and B, and carries the loads shown, counted from the left. "
        "<Find|Calculate|Determine> the upward force that support A exerts on the beam.",
        steps,
        [Figure(draw, supports=(left, right), loads=loads)],
        known={"W [N]": weight} if level else {},
        source="<diagram|figure>",
    )
