"""A score judge's results, as tables and plain sentences."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from confprobench_hf.report.table import Table

Results = dict[str, Any]

ADVICE = {"scores": "use the scores", "ranking": "use only the ranking", "neither": "use neither"}
_UNDERCOVERED = 0.1
_FEWEST_ROWS = 30


def number(value: float | None, form: str = ".3f") -> str:
    return "n/a" if value is None else format(value, form)


def _with_interval(figures: Results, name: str, form: str) -> str:
    value, interval = number(figures[name], form), figures[f"{name}_interval"]
    return f"{value} [{interval['low']:{form}}, {interval['high']:{form}}]" if interval else value


def _intervals(results: Results) -> Table:
    coverage, blind = number(results["coverage"]), results["no_judge"]
    rows = [
        (
            f"{results['method']}, {'whole numbers' if results['whole_ratings'] else 'raw'}",
            coverage,
            _with_interval(results, "width", ".2f"),
            _with_interval(results, "rsg", "+.3f"),
        )
    ]
    if results["width_outward"] is not None:
        rows.append(("raw", coverage, number(results["width_raw"], ".2f"), number(results["rsg_raw"], "+.3f")))
        rows.append(
            ("rounded outward", number(results["coverage_outward"]), number(results["width_outward"], ".2f"), "")
        )
    for name, alone in results["judges"].items():
        width, gap = _with_interval(alone, "width", ".2f"), _with_interval(alone, "rsg", "+.3f")
        rows.append((f"{name} alone", number(alone["coverage"]), width, gap))
    rows.append(("no judge", number(blind["coverage"]), number(blind["width"], ".2f"), ""))
    mondrian = f", calibrated by {results['mondrian']}" if results["mondrian"] else ""
    note = (
        f"Target coverage {1 - results['alpha']:g}{mondrian}; mean of {results['seeds']} splits of {results['rows']:,} "
        "rows. Brackets are 95% intervals over problems. RSG above 0: the judge ranks better than it scores."
    )
    return Table("intervals", "Intervals", ("Interval", "Coverage", "Width", "RSG"), tuple(rows), note)


def _agreement(results: Results) -> Table:
    judges = {"mean of the judges" if results["judges"] else results["provenance"]["name"]: results} | results["judges"]
    rows = tuple(
        (
            name,
            f"{figures['rows_scored']:,}",
            _with_interval(figures, "pearson", ".3f"),
            number(figures["spearman"]),
            number(figures["kendall"]),
            number(figures["exact"], ".1%"),
            number(figures["within_one"], ".1%"),
            number(figures["mae"]),
            number(figures["bias"], "+.2f"),
        )
        for name, figures in judges.items()
    )
    header = ("Judge", "Rows", "Pearson", "Spearman", "Kendall", "Exact", "Within one", "MAE", "Bias")
    counts = ", ".join(f"{count:,} {status}" for status, count in results["counts"].items())
    return Table("agreement", "Agreement with the human ratings", header, rows, f"Bias is judge minus human. {counts}.")


def _groups(results: Results) -> Table:
    by_width = sorted(results["groups"].items(), key=lambda item: (item[1]["width"] is None, item[1]["width"]))
    rows = tuple(
        (
            f"{name} ({figures['difficulty']})" if "difficulty" in figures else name,
            f"{figures['rows']:,}",
            number(figures["coverage"]),
            number(figures["width"], ".2f"),
            number(figures["no_judge"]["width"], ".2f"),
            number(figures["pearson"], ".2f"),
            number(figures["spearman"], ".2f"),
            _with_interval(figures, "rsg", "+.2f"),
            ADVICE[figures["advice"]],
        )
        for name, figures in by_width
    )
    header = ("Group", "Rows", "Coverage", "Width", "No judge", "Pearson", "Spearman", "RSG", "Advice")
    note = "" if results["mondrian"] == "group" else "Coverage is guaranteed in each group only with --mondrian group."
    return Table("groups", "By group", header, rows, note)


def _breakdown(results: Results, name: str, title: str, heading: str) -> Table:
    rows = tuple(
        (key, f"{part['rows']:,}", number(part["coverage"]), number(part["width"], ".2f"), number(part["bias"], "+.2f"))
        for key, part in results[name].items()
        if part["rows"]
    )
    return Table(name, title, (heading, "Rows", "Coverage", "Width", "Bias"), rows)


def tables(results: Results) -> list[Table]:
    drawn = [
        _intervals(results),
        _agreement(results),
        _groups(results),
        _breakdown(results, "by_score", "By human score", "Score"),
        _breakdown(results, "by_error", "By the size of the judge's error", "Error"),
    ]
    return [table for table in drawn if table.rows]


def _width_sentences(results: Results) -> Iterator[str]:
    width, blind, scale = results["width"], results["no_judge"]["width"], results["scale"]
    if width is None:
        yield "There are too few rows with a human rating and an answer from the judge to test any interval."
        return
    yield (
        f"On the scale 1 to {scale}, intervals {width:.2f} wide on average held the human rating "
        f"{results['coverage']:.1%} of the time (target {100 * (1 - results['alpha']):g}%)."
    )
    knowing = "knowing only the group" if results["group_feature"] else "with no judge at all"
    clear = results["width_interval"] and results["width_interval"]["high"] < blind
    yield f"Intervals made {knowing} are {blind:.2f} wide" + ("." if clear else ", so the judge does not clearly help.")
    tested = {
        s: p["coverage"]
        for s, p in results["by_score"].items()
        if p["coverage"] is not None and p["rows"] >= _FEWEST_ROWS
    }
    worst = min(tested, key=tested.__getitem__, default=None)
    if worst and tested[worst] < 1 - results["alpha"] - _UNDERCOVERED and results["mondrian"] != "label":
        yield (
            f"Answers with the human score {worst} are covered only {tested[worst]:.0%} of the time; "
            "--mondrian label covers every score."
        )


def _advice_sentences(results: Results) -> Iterator[str]:
    yield f"Overall, {ADVICE[results['advice']]}: {results['advice_reason']}."
    advice = [figures["advice"] for figures in results["groups"].values()]
    if len(advice) > 1:
        parts = [f"{words} in {advice.count(kind)}" for kind, words in ADVICE.items() if kind in advice]
        yield f"Of the {len(advice)} groups, {', '.join(parts)}."


def sentences(results: Results) -> list[str]:
    said = ["This run is partial, so these figures may change."] if results["partial"] else []
    said += [*_width_sentences(results), *_advice_sentences(results)]
    sure = results["overconfidence"]
    if sure["value"] is not None:
        said.append(
            f"The judge is on average {sure['confidence']:.0%} sure of its score, and exactly right "
            f"{sure['accuracy']:.0%} of the time."
        )
    for pair in results["judge_agreement"]:
        if pair["spearman"] is not None:
            said.append(
                f"On which groups are hard, {' and '.join(pair['judges'])} agree with Spearman "
                f"{pair['spearman']:.2f}, over the widths of {pair['groups']} groups."
            )
    return said
