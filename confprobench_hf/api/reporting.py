"""`report`: one HTML file that says how far a judge can be trusted."""

from __future__ import annotations

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from confprobench_hf import files
from confprobench_hf.analysis import analyse
from confprobench_hf.api.scoring import is_folder, load
from confprobench_hf.errors import InputError
from confprobench_hf.hub.privacy import REMOVED, scrub, without_secrets
from confprobench_hf.memory import release_unused
from confprobench_hf.messages import Reply
from confprobench_hf.report import export as exporting
from confprobench_hf.report import page, recipe
from confprobench_hf.report.contents import Contents, compose
from confprobench_hf.report.exhibits import Records
from confprobench_hf.scoring.bootstrap import DRAWS
from confprobench_hf.store import Judged, RunFolder

log = logging.getLogger(__name__)

_READING = ("task", "columns", "group_by", "labels", "probabilities", "confidence_of")
_SCORE_COLUMNS = ("logprobs", "label", "prediction", "group", "id", "scale")
_INTERVALS = ("method", "alpha", "seeds", "mondrian", "group_feature")
_ONLY_FOR_TABLES = ("columns", "labels", "probabilities", "confidence_of", "logprobs", "label", "prediction", "id")
_ADDRESS = re.compile(r"\b[a-z][a-z0-9+]{1,15}://[^\s'\"]+")


def report(
    source: str | Path | pd.DataFrame,
    out: str | Path | None = None,
    *,
    export: str | Path | None = None,
    formats: str | Sequence[str] | None = None,
    task: str | None = None,
    columns: Mapping[str, str] | None = None,
    group_by: Sequence[str] = (),
    labels: str | None = None,
    probabilities: str | None = None,
    confidence_of: str | None = None,
    parameters: Mapping[str, float] | None = None,
    draws: int = DRAWS,
    seed: int = 0,
    logprobs: str | Sequence[str] | None = None,
    label: str | None = None,
    prediction: str | None = None,
    group: str | None = None,
    id: str | None = None,
    scale: int | None = None,
    method: str | None = None,
    alpha: float | None = None,
    seeds: int | None = None,
    mondrian: str | None = None,
    group_feature: bool = True,
) -> Path:
    """Write the report of a run, or of predictions made elsewhere, and return its path.

    A run's `results.json` is renewed with it, so that the two agree.

    Args:
        source: A run folder; a file or DataFrame of step, score or pairwise predictions; or one of a score judge's
            log-probabilities.
        out: The HTML file. None takes a run's `report.html`, or `NAME-report.html` in the working directory. Only an
            earlier report is ever replaced.
        export: A folder that gets each table and diagram as a file.
        formats: Which of `md`, `csv`, `tex`, `svg` and `png` to export, as a list or with commas. None takes all.
        task, columns, group_by, labels, probabilities, confidence_of, parameters, draws, seed: As in `score`.
        logprobs, label, prediction, group, id, scale, method, alpha, seeds, mondrian, group_feature: As in
            `conformal`, for a score judge. None takes its default.
    """
    group_by = (group_by,) if isinstance(group_by, str) else tuple(group_by)
    columns, parameters = columns or None, parameters or None
    defaults = report.__kwdefaults__ or {}
    options = {name: value for name, value in locals().items() if name in defaults and value != defaults[name]}
    options = {name: value for name, value in options.items() if name not in ("export", "formats")}
    kinds = exporting.choose_formats(export, formats)
    run = RunFolder.open(source) if is_folder(source) else None
    if run and (name := next((name for name in _ONLY_FOR_TABLES if name in options), None)):
        flag = "column" if name == "columns" else name.replace("_", "-")
        raise InputError(f"--{flag} says how to read a table, and {source} is a run. Leave it out.")
    path = Path(out).expanduser() if out is not None else run.report_path if run else _default_path(source)
    page.check_destination(path)

    judged, records = open_run(run) if run else (_read_table(source, options), None)
    results = analyse(judged, group_by=group_by, parameters=parameters, draws=draws, seed=seed)
    results = _with_intervals(judged, results, options, is_run=run is not None)
    if run:
        try:
            files.write_json(run.results_path, results)
        except OSError as error:
            log.warning("Could not update %s: %s.", run.results_path, error.strerror or error)
    contents = write_report(judged, results, path, run, records, options)
    if export is not None:
        exporting.export(Path(export).expanduser(), "report", kinds, contents.tables, contents.diagrams)
    return path


def report_run(run: RunFolder) -> dict[str, Any]:
    """Read a run's replies once, write its `results.json` and `report.html`, and return the results."""
    judged, records = open_run(run)
    results = analyse(judged)
    files.write_json(run.results_path, results)
    write_report(judged, results, run.report_path, run, records)
    return results


def write_report(
    judged: Judged,
    results: Mapping[str, Any],
    path: Path,
    run: RunFolder | None = None,
    records: Records | None = None,
    options: Mapping[str, Any] | None = None,
) -> Contents:
    """The report of predictions that are loaded and analysed already. People share it, so it holds no path or key."""
    page.check_destination(path)
    options = options or {}
    failures = [failure | {"reason": _public(failure["reason"], run)} for failure in results["failures"]]
    results = {**results, "provenance": scrub(results["provenance"]), "failures": failures}
    if conformal := results.get("conformal"):
        # Its warnings begin with the judge's name, which can be a model's folder.
        results["conformal"] = conformal | {"provenance": results["provenance"], "warnings": _named(conformal, results)}
    contents = compose(judged, results, options.get("group_by", ()))
    release_unused()
    if run:
        text = page.render(contents, recipe.of_run(_public_manifest(run), options), records)
    else:
        text = page.render(contents, recipe.of_table(results["provenance"], options), None)
    path.parent.mkdir(parents=True, exist_ok=True)
    files.write_text(path, text)
    return contents


def _default_path(source: str | Path | pd.DataFrame) -> Path:
    return Path("report.html" if isinstance(source, pd.DataFrame) else f"{Path(source).stem}-report.html")


def _read_table(source: str | Path | pd.DataFrame, options: Mapping[str, Any]) -> Judged:
    """As `score` reads it, unless `conformal` is asked for by a flag, or alone finds log-probabilities in it."""
    reading = {"group_by": ()} | {name: options[name] for name in _READING if name in options}
    may_be_scores = options.get("task", "score") == "score"
    if flagged := [name for name in _SCORE_COLUMNS if name in options]:
        if not may_be_scores:
            raise InputError(f"--{flagged[0]} is for score judges. Name other columns as in --column label=YOURS.")
        return _read_scores(source, options, reading)
    try:
        judged = load(source, **reading)
    except InputError:
        if may_be_scores and (found := _with_logprobs(source, options, reading)):
            return found
        raise
    if judged.task == "score" and "logprob_1" not in judged.predictions:
        return _with_logprobs(source, options, reading) or judged
    return judged


def _read_scores(source: str | Path | pd.DataFrame, options: Mapping[str, Any], reading: Mapping[str, Any]) -> Judged:
    # The conformal package takes a second to load, which the other tasks should not wait for.
    from confprobench_hf.analysis.intervals_reading import ScoreColumns
    from confprobench_hf.report.score_files import read_scores

    where = {name: options.get(name) for name in _SCORE_COLUMNS}
    return read_scores(source, ScoreColumns.of(**where, renames=options.get("columns", {})), **reading)


def _with_logprobs(
    source: str | Path | pd.DataFrame, options: Mapping[str, Any], reading: Mapping[str, Any]
) -> Judged | None:
    try:
        judged = _read_scores(source, options, reading)
    except InputError:
        return None
    return judged if "logprob_1" in judged.predictions else None


def _with_intervals(
    judged: Judged, results: dict[str, Any], options: Mapping[str, Any], is_run: bool
) -> dict[str, Any]:
    """The results, with a score judge's intervals measured again if the options differ from the defaults."""
    asked = [name for name in (*_INTERVALS, "scale", *(["group"] if is_run else [])) if name in options]
    if asked and judged.task != "score":
        raise InputError(f"--{asked[0].replace('_', '-')} is for score judges, and this task is {judged.task}.")
    if not asked and not (results.get("conformal") and "seed" in options):
        return results
    from confprobench_hf.api.intervals import conformal

    chosen = {name: options[name] for name in (*asked, "seed") if name in options}
    measured = conformal(judged, **chosen)
    return {name: value for name, value in results.items() if name != "conformal_reason"} | {"conformal": measured}


def _named(conformal: Mapping[str, Any], public: Mapping[str, Any]) -> list[str]:
    own, shown = conformal["provenance"]["name"], public["provenance"]["name"]
    return [warning.replace(own, shown) for warning in conformal["warnings"]]


def _public(reason: str | None, run: RunFolder | None) -> str | None:
    """A failure's reason can quote a server's message, its address or a path."""
    if reason is None:
        return None
    reason = _ADDRESS.sub(REMOVED, reason)
    if run and (server := run.manifest["identity"].get("server")):
        reason = re.sub(rf"(?<![\w.-]){re.escape(server)}(?::\d+)?(?![\w-])", REMOVED, reason)
    return str(scrub(reason))


def _public_manifest(run: RunFolder) -> dict[str, Any]:
    """The prompt is needed word for word, so only keys are taken out of it."""
    manifest: dict[str, Any] = scrub(run.manifest)
    for part in ("identity", "settings"):
        texts = {name: run.manifest[part].get(name) for name in ("prompt", "rubric")}
        manifest[part] |= {name: without_secrets(text) for name, text in texts.items() if text}
    return manifest


def open_run(run: RunFolder) -> tuple[Judged, Records]:
    """A run's predictions, and the rows and replies behind them as a report may show them."""
    # A table's report need not wait for the runner and the tasks to load.
    from confprobench_hf.api.runs import read_run
    from confprobench_hf.runner.launch import open_dataset

    dataset, stored = open_dataset(run), run.replies()

    def public(reply: Reply) -> Reply:
        return replace(reply, text=reply.text and without_secrets(reply.text), reason=_public(reply.reason, run))

    def replies(row_id: str) -> dict[str, dict[str, Reply]]:
        return {
            config: {part: public(reply) for part, reply in parts.items()}
            for config, parts in stored.of(row_id).items()
        }

    return read_run(run, dataset, stored), Records(dataset.variants, replies)
