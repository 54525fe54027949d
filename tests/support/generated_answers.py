"""Each family's answer, from the question's text and the figures' parameters alone, mostly by another method."""

import cmath
import itertools
import math
import re
import statistics
from fractions import Fraction

import numpy as np
from scipy import constants, integrate, optimize

CHECKS = {}


def check(function):
    CHECKS[function.__name__] = function
    return function


def find(pattern, question):
    """The numbers that stand where the pattern has #, ignoring LaTeX marks."""
    plain = re.sub(r"\\mathrm|[${}]|\\(?=%)", "", question.replace("\\,", " "))
    values = [float(each) for each in re.search(pattern.replace("#", r"(-?\d+(?:\.\d+)?)"), plain).groups()]
    return values[0] if len(values) == 1 else values


def ray(degrees):
    return cmath.rect(1, math.radians(degrees))


def meet(start, direction, other_start, other_direction):
    return start + direction * ((other_start - start) / other_direction).imag / (direction / other_direction).imag


def shoelace(corners):
    return abs(sum((a.conjugate() * b).imag for a, b in zip(corners, [*corners[1:], corners[0]], strict=True))) / 2


def root(function, low, high):
    return optimize.brentq(function, low, high, xtol=1e-14, rtol=1e-13)


@check
def angle_chase(question, level, at_a, at_b, outside_c, bisectors):
    def bisect(corner, one, other):
        return meet(
            corner, (one - corner) / abs(one - corner) + (other - corner) / abs(other - corner), one, other - one
        )

    a = ray(at_b)
    c, d = meet(a, ray(outside_c), 0, 1), meet(a, -a * ray(at_a), 0, 1)
    e = bisect(d, a, c)
    points = {"A": a, "C": c, "D": d, "E": e, "F": bisect(e, a, d)}
    one, corner, other = (points[name] for name in re.findall(r"angle (\w{3})", question)[-1])
    return abs(math.degrees(cmath.phase((one - corner) / (other - corner))))


@check
def spinners(question, level, first, second):
    limit = find("greater than #", question)
    wins = [(a % 2 == 0) + (b > limit) for a in first["numbers"] for b in second["numbers"]]
    both, one = find("scores # points if both succeed, #", question) if level == 2 else (1 - level, level)
    return statistics.mean([0, one, both][count] for count in wins)


@check
def linear_system(question, level):
    rows, constants_ = [], []
    for left, right in re.findall(r"\$([^$=]+) = (-?\d+)\$", question):
        code = re.sub(r"(\d)([xyz(])", r"\1*\2", left)
        offset, *units = (eval(code, dict(zip("xyz", at, strict=True))) for at in [(0, 0, 0), *np.eye(3)])
        rows.append([unit - offset for unit in units])
        constants_.append(int(right) - offset)
    return np.prod(np.linalg.solve(np.array(rows)[:, : len(rows)], constants_))


@check
def parabola(question, level, vertex, point):
    curve = np.poly1d(np.polyfit([vertex[0], point[0], 2 * vertex[0] - point[0]], [vertex[1], point[1], point[1]], 2))
    x = find(("f\\(#\\)", "at x = #", "and x = #")[level], question)
    return (curve(x), curve(x) - x * curve.deriv()(x), integrate.quad(curve, 1, x)[0] / (x - 1))[level]


@check
def bar_chart(question, level, people, things, first, counts):
    data = np.repeat(np.arange(len(counts)) + first, counts)
    return (data.mean(), data.var(), 100 * data.std() / data.mean())[level]


@check
def sequences(question, level):
    p, early, q, late = find("u_# = # and u_# = #", question)
    terms = [early + (n - p) * (late - early) / (q - p) for n in range(100)]
    low, high = (1, find("first # terms", question)) if level == 0 else find(r"u_# \+ \\dots \+ u_#", question)
    total = sum(terms[int(low) : int(high) + 1])
    if level < 2:
        return total
    one, two = (terms[int(n)] for n in find("first term is u_# and whose second term is u_#", question))
    return total - sum(one * (two / one) ** n for n in range(2000))


@check
def floor_plan(question, level, south, west, north, east, pond):
    corners = [0, south, south + east * 1j, north + east * 1j, north + west * 1j, west * 1j]
    area = shoelace(corners) - math.pi * (pond or 0) ** 2 / 4
    if level < 2:
        return area
    fence = sum(abs(corners[n] - corners[n - 1]) for n in range(6))
    return area * find("Turf costs #", question) + fence * find("boundary costs #", question)


@check
def land_survey(question, level, ab, bc, at_b, far_angles):
    a, c = ab * ray(at_b), bc
    if level == 0:
        return ab + bc + abs(a - c)
    d = meet(a, (c - a) * ray(far_angles[0]), c, (a - c) * ray(-far_angles[1]))
    return abs(d - c) if level == 1 else shoelace([a, 0, c, d])


@check
def circuit(question, level, emf, groups):
    chain = groups + ([[find("resistance of #", question)]] if level else [])
    conductances = np.zeros((len(chain) + 1,) * 2)
    for node, group in enumerate(chain):
        conductances[node : node + 2, node : node + 2] += sum(1 / ohms for ohms in group) * np.array([[1, -1], [-1, 1]])
    volts = [emf, *np.linalg.solve(conductances[1:-1, 1:-1], -emf * conductances[1:-1, 0]), 0]
    power = (volts[1] - volts[2]) ** 2 / groups[1][1]
    return (
        (emf - volts[1]) / groups[0][0] if level == 0 else power * (60 * find("# min", question) if level == 2 else 1)
    )


@check
def motion_graph(question, level, times, speeds):
    distance = np.interp(np.arange(times[-1]) + 0.5, times, speeds).sum()
    return (distance, distance / times[-1], distance / 1000 / (times[-1] / 3600))[level]


@check
def thin_lens(question, level, height, distance, focal, second):
    def size(*elements):
        """Where the ray-transfer matrix maps a point to a point, the magnification is 1 / D."""
        matrix = np.eye(2)
        for gap, focal_length in elements:
            matrix = np.array([[1, 0], [-1 / focal_length, 1]]) @ np.array([[1, gap], [0, 1]]) @ matrix
        return abs(height / matrix[1, 1])

    if level == 1:
        return size((distance, focal)) - size((distance + find("moved #", question), focal))
    return size((distance, focal), *([second] if second else []))


@check
def incline(question, level, angle, block, hanging):
    g, friction = find("to be #", question), find("slope is #", question) if level else 0
    resistance = block * g * (ray(angle).imag + friction * ray(angle).real)
    acceleration, tension = np.linalg.solve([[-block, 1], [hanging, 1]], [resistance, hanging * g])
    if level < 2:
        return acceleration
    return tension * acceleration * root(lambda t: acceleration * t**2 / 2 - find("fallen #", question), 0, 99)


@check
def waves(question, level, snapshot, history):
    speed = snapshot["repeat"] * constants.centi / (history["repeat"] * constants.milli)
    if level == 0:
        return speed
    tension = find("mass of # g", question) / 1000 * speed**2
    slope = snapshot["amplitude"] * constants.milli * 2 * math.pi / (snapshot["repeat"] * constants.centi)
    return tension if level == 1 else tension * slope**2 * speed / 2


@check
def gas_cycle(question, level, states):
    work = shoelace([complex(*state) for state in states])
    if level < 2:
        return work * find("completes #", question)
    path = np.vstack([np.linspace(states[n - 1], states[n], 50) for n in range(4)])
    volume, pressure = path.T
    heat = 1.5 * np.diff(volume * pressure) + (pressure[1:] + pressure[:-1]) / 2 * np.diff(volume)
    return 100 * work / heat[heat > 0].sum()


@check
def collision(question, level):
    m, u, n, w = find("mass # kg .* east at # .* mass # kg.* west at #", question)
    bounce = find("e = #", question) if level == 2 else 0
    lost = (1 - bounce**2) * m * n / (m + n) * (u + w) ** 2 / 2
    return (np.average([u, -w], weights=[m, n]), lost, 200 * lost / (m * u**2 + n * w**2))[level]


@check
def beam(question, level, supports, loads):
    loads = [*loads, (5, find("weight #", question) if level else 0)]
    return sum(force * (supports[1] - x) for x, force in loads) / (supports[1] - supports[0])


@check
def limiting_reagent(question, level):
    def atoms(compound):
        return {element: int(n or 1) for element, n in re.findall(r"([A-Z][a-z]?)(?:_(\d))?", compound)}

    def molar(compound):
        return sum(count * find(rf"\b{element} = #", question) for element, count in atoms(compound).items())

    left, right = (
        {name: int(n or 1) for n, name in re.findall(r"(\d?)([A-Z]\w*)", side)}
        for side in re.search(r"\{(.*?) \\rightarrow (.*?)\}", question).groups()
    )
    for element in atoms("".join([*left, *right])):
        assert len({sum(n * atoms(name).get(element, 0) for name, n in side.items()) for side in (left, right)}) == 1
    first, second = left
    supplies = {first: find("# g sample", question) * (find("#% pure", question) / 100 if level == 2 else 1)}
    supplies |= {second: find("with # g", question)} if level else {}
    product = re.search(r"What mass of \$\\mathrm\{(\w+)", question)[1]
    yields = [grams * right[product] * molar(product) / (left[name] * molar(name)) for name, grams in supplies.items()]
    return min(yields) * (find("yield is #", question) / 100 if level == 2 else 1)


@check
def titration_curve(question, level, acid_volume, base, end_point, pka):
    assert [acid_volume, base] == find("titration of # mL.* concentration #", question)
    acid = base * end_point / acid_volume
    if level == 0:
        return acid / (2 if "sulfuric" in question else 1)
    if level == 1:
        grams, flask = find("dissolves # g.* make # mL", question)
        return grams / (flask / 1000) / acid
    flask, ph = find("dissolved in # mL.* pH #", question)
    return flask / 1000 * root(lambda salt: 10**-ph * salt / acid / 10**-pka - 1, 0, 99)


@check
def mass_spectrum(question, level, masses, heights):
    mean = np.repeat(masses, heights).mean()
    if level == 0:
        return mean
    molar = mean + 35.5 * find("XCl_#", question)
    return molar if level == 1 else find("X in # g", question) * mean / molar


@check
def equilibrium(question, level):
    equation = re.search(r"react as \$\\mathrm\{(\d?)\w+ \+ (\d?)\w+ \\rightleftharpoons (\d?)", question)
    change = np.array([int(n or 1) for n in equation.groups()]) * [-1, -1, 1]
    first, second, formed = find("# mol of .* and # mol of .* holds # mol", question)
    amounts = np.array([first, second, 0]) + change * formed / change[2]
    if level == 0:
        return amounts[2] / amounts.sum()
    scale = 1 / find("vessel is #", question) if level == 1 else find("then #", question) / amounts.sum()
    return np.prod(amounts**change) * scale ** float(change.sum())


@check
def reaction_profile(question, level, start, end, peak, catalysed):
    if level == 0:
        return (end - start) / find("X is #", question) * find("when # g", question)
    if level == 1:
        return 100 * (peak - catalysed) / (peak - end)
    thermal = 8.314e-3 * (find("at # °C", question) + 273)
    return math.exp((start - catalysed) / thermal) / math.exp((start - peak) / thermal)


@check
def galvanic_cell(question, level, halves, amperes):
    (symbol, low, charge, _), (_, high, _, _) = halves = sorted(halves, key=lambda half: half[1])
    if level == 0:
        return find("while # mol", question) * charge * 96.485 * (high - low)
    if level == 1:
        name = {"Mg": "magn", "Al": "alum", "Zn": "zinc", "Fe": "iron", "Ni": "nick", "Pb": "lead", "Cu": "copp"}[
            symbol
        ]
        return amperes * 60 * find("# minutes", question) * find(f"# g/mol for {name}", question) / (charge * 96485)
    anode, cathode = (standard + 0.0592 / z * math.log10(molar) for _, standard, z, molar in halves)
    return cathode - anode


@check
def colorimetry(question, level, line, spectrum):
    assert line["wavelength"] == spectrum["wavelength"]
    found = np.interp(spectrum["absorbance"], [0, line["absorbance"]], [0, line["concentration"]])
    if level:
        portion, diluted = find("A # mL portion of it is diluted to #", question)
        found *= diluted / portion
    return found if level < 2 else found * find("make # mL", question) / 10 / find("# mg", question)


@check
def solubility_curve(question, level, solubilities, other):
    hot, cold = (solubilities[int(t) // 20] / 100 for t in find("X at # °C.* cooled to #", question))
    water = root(lambda w: w + w * hot - find("mass of # g", question), 0, 999) if level else find("with # g", question)
    if level < 2:
        return water * (hot - cold)
    return 100 - 100 * cold / hot * (1 - find("After # g", question) / water)


@check
def pedigree(question, level, sides, children):
    def offspring(father, mother):
        """The chances of 0, 1 and 2 recessive alleles."""
        return np.convolve([1 - father / 2, father / 2], [1 - mother / 2, mother / 2])

    def genotypes(side):
        if side is None:
            return np.array([find("1 in #", question) - 1, 1])
        parents, siblings = side
        weights = np.zeros(2)
        for pair in itertools.product(*([2] if ill else [0, 1] for _, ill in parents)):
            child = offspring(*pair)
            weights += child[:2] * math.prod(child[2] if ill else 1 - child[2] for _, ill in siblings)
        return weights

    births = find("they have # children", question) if level == 1 else 1
    risks = np.array([[offspring(father, mother)[2] for mother in (0, 1)] for father in (0, 1)])
    weights = np.outer(*map(genotypes, sides)) * (1 - risks) ** len(children)
    return np.average(1 - (1 - risks) ** births, weights=weights)


@check
def enzyme_kinetics(question, level, limit=None, half=None, up=None, across=None):
    substrate = find("at # mM", question)
    intercept, slope = (1 / limit, half / limit) if level == 0 else (up, -up / across[0])
    if level < 2:
        return find("in # minutes", question) / (intercept + slope / substrate)
    dose, new_dose = find("at # μM.* at # μM", question)
    return 1 / (intercept + (slope + (-up / across[1] - slope) * new_dose / dose) / substrate)


@check
def cardiac_output(question, level, ecg, trace):
    assert ecg["period"] == trace["period"]
    flow = (trace["full"] - trace["empty"]) * 1e-6 / ecg["period"]
    if level == 2:
        return flow * 133 * np.average(find("is #/# mmHg", question), weights=[1, 2])
    return flow * 60_000 * (np.subtract(*find("carries # mL.* carries # mL", question)) if level else 1)


@check
def food_web(question, level, names, energy, links):
    shares = np.zeros((6, 6))
    for food, eater, percent in links:
        shares[eater, food] = percent / 100
    stored = np.linalg.inv(np.eye(6) - shares)[:, 0]
    (asked,) = (n for n, name in enumerate(names) if re.search(rf"the {name}(\?| store in)", question))
    return stored[asked] * (100 if level == 2 else energy)


@check
def restriction_gel(question, level, lanes):
    pairs = 1000 * sum(lanes["Plasmid " + re.search(r"plasmid ([XY])", question)[1]])
    if level == 0:
        return 2 * pairs
    weak = pairs * find("#% of the bases", question) / 50
    return pairs - weak if level == 1 else 3 * pairs - weak


@check
def quadrats(question, level, plant, side, frames):
    length, width = find("# m long and # m wide", question)
    sampled = Fraction(len(frames) * side * side, 10_000) / (length * width)
    total = "".join(frames).count("o") / sampled * (1 - find("covers #", question) / 100 if level else 1)
    return total if level < 2 else 100 * total / find("there were #", question) - 100


@check
def micrograph(question, level, ends, edges, bar, microns):
    length, diameter = (np.ptp(span) / bar * microns for span in (ends, edges))
    return (length, math.pi / 4 * diameter**2 * length, 4 / diameter + 2 / length)[level]


@check
def hardy_weinberg(question, level):
    total, affected = find("population of # .* Exactly #", question)
    p = root(lambda p: total * (1 - p) ** 2 - affected, 0, 1)
    carriers = total - affected - total * p**2
    if level < 2:
        return carriers if level else p
    dead = affected * find("kills #", question) / 100
    return (carriers + 2 * (affected - dead)) / (2 * (total - dead))
