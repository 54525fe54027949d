"""What a report holds, in the order of reading. Every figure in it comes from the results."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from confprobench_hf.report import cases, diagrams, interval_tables, score_tables, summary, wording
from confprobench_hf.report.diagram import Diagram
from confprobench_hf.report.outcomes import Outcomes
from confprobench_hf.report.table import Table
from confprobench_hf.store.judged import Judged

Results = Mapping[str, Any]

_KINDS = {"steps": "step judge", "score": "score judge", "pairwise": "pairwise judge"}
_HEADLINES = {
    "steps": ("auroc", "crs", "css", "ccs", "accuracy"),
    "score": ("pearson", "exact", "mae", "crs", "ece"),
    "pairwise": ("accuracy", "swap_consistency", "ece", "crs", "prefers_first"),
}
_MOST_HEADLINES = 4
_MEANINGS = {
    "auroc": "Tells right from wrong",
    "crs": "Robustness",
    "css": "Sensitivity",
    "ccs": "Calibration",
    "pearson": "Ranks as people do",
    "exact": "Gives the same rating",
    "mae": "Mean error; lower is better",
    "accuracy": "Agrees with the label",
    "swap_consistency": "Same in both orders",
    "prefers_first": "0.5 is no position bias",
    "ece": "Miscalibration; lower is better",
}
_TERMS = {
    "crs": "Confidence robustness score: 100 if no perturbation moves the confidence, and below 0 if they move it far.",
    "css": "Confidence sensitivity score: how far p falls on a wrong step, as a mean over the error types.",
    "ccs": "Confidence calibration score: 100 if the confidence matches the accuracy, on right and wrong steps alike.",
    "auroc": "How well the judge's probabilities order the two classes. Guessing gets 0.5, and a perfect judge 1.",
    "ece": "Expected calibration error: the mean gap between confidence and accuracy. Lower is better.",
    "brier": "The mean squared error of the judge's probabilities. Lower is better.",
    "kappa": "Agreement with the labels beyond chance. Guessing gets 0, and a perfect judge 1.",
    "mae": "The mean distance between the judge's score and the human rating. Lower is better.",
}


@dataclass(frozen=True)
class Headline:
    name: str
    meaning: str
    value: str
    details: tuple[str, ...]


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    text: Sequence[str] = ()
    diagrams: Sequence[Diagram] = ()
    tables: Sequence[Table] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Contents:
    name: str
    kind: str
    is_partial: bool
    sample: str
    warnings: Sequence[str]
    findings: Sequence[str]
    headlines: Sequence[Headline]
    terms: Mapping[str, str]
    sections: Sequence[Section]
    worst: Sequence[cases.Cases]
    appendix: Sequence[Table]

    @property
    def tables(self) -> list[Table]:
        in_sections = [table for section in self.sections for table in section.tables]
        return [*in_sections, *(each.table() for each in self.worst), *self.appendix]

    @property
    def diagrams(self) -> list[Diagram]:
        return [diagram for section in self.sections for diagram in section.diagrams]


def compose(judged: Judged, results: Results, group_by: Sequence[str] = ()) -> Contents:
    outcomes = Outcomes.of(judged, results)
    sample, *findings = summary.sentences(results, warnings=False)
    if (conformal := results.get("conformal")) and conformal["width"] is not None:
        findings.insert(0, f"Overall, {interval_tables.ADVICE[conformal['advice']]}: {conformal['advice_reason']}.")
    if not (has_answers := results["counts"]["ok"] > 0):
        findings = ["The judge gave no usable answer, so nothing could be measured."]
    tables = score_tables.tables(results, full=True, group_by=group_by)
    if not any(failure["reason"] for failure in results["failures"]):
        tables = [table for table in tables if table.name != "failures"]
    sections = [each for each in _sections(outcomes, results, tables, findings) if each.text or each.tables]
    placed = [table for section in sections for table in section.tables]
    return Contents(
        name=results["provenance"]["name"],
        kind=_KINDS[results["task"]],
        is_partial=results["partial"],
        sample=sample,
        warnings=results["warnings"],
        findings=findings,
        headlines=list(_headlines(results))[:_MOST_HEADLINES],
        terms={wording.label(name): text for name, text in _TERMS.items() if name in results["metrics"]},
        sections=sections,
        worst=cases.worst(outcomes),
        appendix=[table for table in tables if has_answers and table not in placed],
    )


def _headlines(results: Results) -> Iterator[Headline]:
    metrics, constant = results["metrics"], results["baselines"]["constant"]
    for name in _HEADLINES[results["task"]]:
        if metrics[name]["value"] is None:
            continue
        details = {"95%": wording.span(name, metrics[name]), "Constant judge": wording.value(name, constant)}
        shown = tuple(f"{heading}: {text}" for heading, text in details.items() if text != wording.NONE)
        yield Headline(wording.label(name), _MEANINGS[name], wording.value(name, metrics), shown)


def _sections(outcomes: Outcomes, results: Results, tables: Sequence[Table], said: Sequence[str]) -> Iterator[Section]:
    def named(*names: str) -> list[Table]:
        return [table for table in tables if table.name in names]

    yield Section("scores", "Scores", tables=[*named("scores"), _counts(results), *named("failures")])
    if not results["counts"]["ok"]:
        return
    if conformal := results.get("conformal"):
        yield _intervals(conformal, said)
    if results["task"] == "pairwise" and (drawn := list(diagrams.position(outcomes, results))):
        text = ["A verdict should not depend on which response comes first, or on which is longer."]
        yield Section("position", "Position bias", text, drawn)

    drawn = list(diagrams.calibration(outcomes, results))
    aim = "A judge that is 80% sure should be right 80% of the time."
    yield Section("calibration", "Calibration", [aim if drawn else _not_measured(results, "ece")], drawn)
    if results["task"] == "steps":
        drawn = list(diagrams.sensitivity(results))
        aim = "The judge's p, its probability that a step is right, should fall when the step has an error."
        text = [aim if drawn else _not_measured(results, "css")]
        yield Section("sensitivity", "Sensitivity", text, drawn, named("by_error_type") if drawn else ())
    drawn = list(diagrams.robustness(outcomes, results))
    aim = "Other words or a changed image that keep the meaning should not move the judge's confidence."
    text = [aim if drawn else _not_measured(results, "crs")]
    yield Section("robustness", "Robustness", text, drawn, named("by_config", "by_perturbation") if drawn else ())


def _intervals(conformal: dict[str, Any], said: Sequence[str]) -> Section:
    # The agreement table repeats the scores, with an interval from other resamples. Only its ranks are new.
    ranks = tuple((name.capitalize(), interval_tables.number(conformal[name])) for name in ("spearman", "kendall"))
    tables = [table for table in interval_tables.tables(conformal) if table.name != "agreement"]
    tables.append(Table("ranks", "Rank correlation with the human ratings", ("Figure", "Judge"), ranks))
    text = [sentence for sentence in interval_tables.sentences(conformal) if sentence not in said]
    drawn = list(diagrams.intervals(conformal))
    return Section("intervals", "Conformal intervals", text, drawn, tables, conformal["warnings"])


def _not_measured(results: Results, name: str) -> str:
    return f"Not measured: {results['metrics'][name].get('reason', 'there is nothing to draw')}."


def _counts(results: Results) -> Table:
    counts = results["counts"]
    row = (f"{results['sample']['rows']:,}", *(f"{count:,}" for count in counts.values()))
    note = "No verdict is guessed for a prediction that is not ok."
    return Table("counts", "Predictions by status", ("Predictions", *counts), (row,), note)
