"""VisualProcessBench, ProcessBench and PRMBench: solutions with a label for each step."""

from __future__ import annotations

import hashlib

from confprobench_hf.sources.public.layout import Layout, LeftOut, Row, nested, solution
from confprobench_hf.tables.cells import to_number, to_text


def _visualprocessbench(row: Row) -> Row:
    response = nested(row["response"])
    meanings: dict[float, int | None] = {1: 1, -1: 0, 0: None}
    marks = [to_number(mark) for mark in response["process_correctness"]]
    if not set(marks) <= set(meanings):
        raise LeftOut("with a label other than 1, 0 and -1")
    return {
        "id": row.get("id"),
        "question": row["question"],
        "images": row["image"],
        "answer": row.get("answer"),
        "subject": row.get("data_source"),
        **solution(list(response["steps"]), [meanings[mark] for mark in marks]),
    }


def _processbench(row: Row) -> Row:
    steps, first_wrong = nested(row["steps"]), to_number(row["label"])
    if first_wrong not in range(-1, len(steps)):
        raise LeftOut("whose first wrong step is not one of their steps")
    right = len(steps) if first_wrong == -1 else int(first_wrong)
    labels = [1 if step < right else 0 if step == right else None for step in range(len(steps))]
    subset = (to_text(row["id"]) or "").rpartition("-")[0]
    return {"id": row["id"], "question": row["problem"], "subject": subset or None, **solution(steps, labels)}


def _prmbench(row: Row) -> Row:
    steps, kind = nested(row["modified_process"]), row["classification"]
    wrong = {to_number(step) - 1 for step in nested(row["error_steps"])}
    if not wrong <= set(range(len(steps))):
        # The numbering is off, so the steps that are in range cannot be trusted either.
        raise LeftOut("whose error_steps point past their steps")
    labels = [int(step not in wrong) for step in range(len(steps))]
    # Its other two copies of the question are reworded from one kind of error to the next.
    question = to_text(row.get("question")) or to_text(row["idx"]) or ""
    return {
        "id": f"{kind}-{to_text(row['idx'])}",
        "problem_id": hashlib.sha256(question.encode()).hexdigest()[:12],
        "question": row["modified_question"],
        "answer": row.get("ground_truth"),
        "classification": kind,
        **solution(steps, labels, [None if label else kind for label in labels]),
    }


VISUALPROCESSBENCH = Layout(
    name="visualprocessbench",
    task="steps",
    repo="OpenGVLab/VisualProcessBench",
    homepage="https://huggingface.co/datasets/OpenGVLab/VisualProcessBench",
    credit="VisualProcessBench, by OpenGVLab, with step labels by its annotators",
    license="unknown",
    files=(("test.jsonl",), ("data/test-*.parquet",)),
    columns=("image", "question", "response"),
    marks={"response": "process_correctness"},
    convert=_visualprocessbench,
)

_SPLITS = ("gsm8k", "math", "olympiadbench", "omnimath")
PROCESSBENCH = Layout(
    name="processbench",
    task="steps",
    repo="Qwen/ProcessBench",
    homepage="https://huggingface.co/datasets/Qwen/ProcessBench",
    credit="ProcessBench, by the Qwen team, with the first wrong step labelled by its annotators",
    license="apache-2.0",
    files=(
        tuple(f"{split}*.json" for split in _SPLITS),
        tuple(f"{split}*.jsonl" for split in _SPLITS),
        tuple(f"{folder}{split}*.parquet" for split in _SPLITS for folder in ("", "data/")),
    ),
    columns=("id", "problem", "steps", "label"),
    marks={"final_answer_correct": ""},
    convert=_processbench,
)

PRMBENCH = Layout(
    name="prmbench",
    task="steps",
    repo="hitsmy/PRMBench_Preview",
    homepage="https://huggingface.co/datasets/hitsmy/PRMBench_Preview",
    credit="PRMBench, by its authors, with errors that a model put in",
    license="apache-2.0",
    files=(("*.jsonl",), ("data/*.parquet", "*.parquet"), ("*.json",)),
    columns=("idx", "modified_question", "modified_process", "error_steps", "classification"),
    unused=("original_question", "original_process", "original_response", "modified_steps", "reason", "ground_truth"),
    convert=_prmbench,
)
