"""A block pulled up a slope by a hanging mass."""

import math

from confprobench_hf.sources.generated.canvas import Canvas, Figure, between, polar
from confprobench_hf.sources.generated.dice import Dice
from confprobench_hf.sources.generated.form import Exercise, given, read, require, work


def draw(canvas: Canvas, angle: int, block: float, hanging: float) -> None:
    foot = (50.0, 46.0)
    top = polar(foot, 330 / math.cos(math.radians(angle)), angle)
    canvas.polygon(foot, (top[0], foot[1]), top, fill="pale")
    canvas.line((20, foot[1]), (492, foot[1]))
    canvas.angle(foot, top, (top[0], foot[1]), f"{angle}°", distance=66)
    base = between(foot, top, 0.45)
    lower = [polar(base, 34, angle + 180), polar(base, 34, angle)]
    canvas.polygon(*lower, *(polar(corner, 40, angle + 90) for corner in reversed(lower)), fill="tint")
    canvas.text(polar(base, 20, angle + 90), "A")
    canvas.text(polar(base, 66, angle + 90), f"{block:g} kg")
    wheel = polar(polar(top, 34, angle), 4, angle + 90)
    canvas.line(polar(lower[1], 20, angle + 90), polar(wheel, 16, angle + 90), colour="blue")
    canvas.circle(wheel, 16)
    canvas.line(top, wheel, width=3)
    weight = wheel[0] + 16, wheel[1] - 84
    canvas.line((weight[0], wheel[1]), weight, colour="blue")
    canvas.box(weight, 36, 44, fill="tint")
    canvas.text(weight, "B")
    canvas.text((weight[0] + 24, weight[1]), f"{hanging:g} kg", align="left")


def pose(dice: Dice, level: int) -> Exercise:
    angle, block, hanging = dice.whole(22, 38), dice.decimal(2, 9, 0.5), dice.decimal(2, 9, 0.5)
    friction, drop = dice.decimal(0.1, 0.35, 0.05), dice.decimal(0.3, 0.9, 0.1)
    require(hanging != block and hanging > block * (0.02 * angle + friction + 0.1))
    steps = [
        read("m_A [kg]", block, "the mass of block A", hanging, block + 1),
        read("m_B [kg]", hanging, "the mass of block B", block, hanging + 1),
        read("theta [°]", angle, "the angle of the slope", 90 - angle, angle + 10),
        work("W_B [N]", "m_B * g", "the weight of B", knowledge="m_B / g", reasoning="m_B * g * sin(theta)"),
        work(
            "W_A [N] as W_{\\parallel}",
            "m_A * g * sin(theta)",
            "the force of gravity on A along the slope",
            "only part of the weight acts in this direction",
            knowledge=["m_A * g * cos(theta)", "m_A * g * tan(theta)"],
        ),
    ]
    if level:
        steps += [
            work(
                "N [N]",
                "m_A * g * cos(theta)",
                "the normal force on A",
                "A does not <move|accelerate> at right angles to the slope",
                reasoning="m_A * g",
                knowledge="m_A * g * sin(theta)",
            ),
            work(
                "f [N]",
                "mu * N",
                "the force of friction",
                "the block is sliding",
                knowledge="N / mu",
                reasoning="mu * W_A",
            ),
        ]
    steps += [
        work(
            "F [N]",
            "W_B - W_A - f" if level else "W_B - W_A",
            "the net force that drives the system",
            "friction acts against the motion" if level else "the two forces act in opposite directions",
            reasoning=("W_B - W_A + f", "against", "in the direction of")
            if level
            else ("W_B + W_A", "opposite directions", "the same direction"),
        ),
        work(
            "a [m/s^2]",
            "F / (m_A + m_B)",
            "the acceleration",
            "the two blocks together <obey|satisfy> $F = (m_A + m_B) a$",
            symbolic=["(m_A + m_B) / F", "F / m_A + F / m_B"],
            reasoning="F / m_A",
        ),
    ]
    if level == 2:
        steps += [
            given("d [m]", drop, "the distance through which B falls", friction, 10 * drop),
            work(
                "v [m/s]",
                "sqrt(2 * a * d)",
                "the speed at that moment",
                "motion from rest <obeys|satisfies> $v^2 = 2 a d$",
                symbolic=["2 * a * d", "sqrt(a * d / 2)"],
                reasoning="sqrt(2 * g * d)",
            ),
            work(
                "T [N]",
                "W_B - m_B * a",
                "the tension in the string",
                "B alone <obeys|satisfies> $W_B - T = m_B a$",
                symbolic="W_B + m_B * a",
            ),
            work(
                "P [W]",
                "T * v",
                "the power delivered to A by the string",
                "the string pulls along the direction of motion",
                knowledge=["T * d", "T / v"],
                question="F * v",
            ),
        ]
    surface = "The coefficient of kinetic friction between A and the slope is @mu." if level else "The slope is smooth."
    asks = (
        f"the power that the string delivers to A at the moment when B has fallen {drop:g} m"
        if level == 2
        else "their acceleration"
    )
    return Exercise(
        "Blocks A and B are joined by a light string over a frictionless pulley. They are released from rest, and B "
        f"descends. {surface} Taking $g$ to be @g, <find|calculate> {asks}.",
        steps,
        [Figure(draw, angle=angle, block=block, hanging=hanging)],
        known={"g [m/s^2]": 9.8} | ({"mu": friction} if level else {}),
        source="<diagram|figure>",
    )
