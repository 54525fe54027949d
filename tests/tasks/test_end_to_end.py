"""Scripted judges through `api.run`. A judge near chance would hide wrong wiring; these cannot."""

import pandas as pd
import pytest

from confprobench_hf import api
from confprobench_hf.backends.server import client
from confprobench_hf.errors import BackendError
from tests.support import oracle
from tests.support.judge_server import FAULTS, JudgeServer, error

MODES = ("logprob", "verbal", "sampled")
KEY = "made-up-key-0123456789"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr(client, "_FIRST_WAIT", 0.001)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("problems")
    for task in ("steps", "score", "pairwise"):
        api.build(source=oracle.write_problems(folder, task, 5), out=folder / task)
    return folder


def run(server, data, out, **options):
    return api.run("judge", data, base_url=server.url, out=out, **{"samples": 2, "noise_floor": False, **options})


def values(results):
    assert results["counts"]["ok"] == sum(results["counts"].values())
    return {name: figures["value"] for name, figures in results["metrics"].items()}


def predictions(folder):
    return pd.read_parquet(folder / "predictions.parquet")


@pytest.mark.parametrize("confidence", MODES)
@pytest.mark.parametrize("task", ["steps", "score", "pairwise"])
def test_a_judge_that_knows_the_truth_is_perfect(task, confidence, data, tmp_path):
    with JudgeServer(oracle.served(oracle.oracle)) as server:
        metrics = values(run(server, data / task, tmp_path / "run", confidence=confidence))
    assert {"original", "synonym", "image"} <= set(predictions(tmp_path / "run")["config"])
    assert (metrics["crs"], metrics["flip_rate"]) == (pytest.approx(1), 0)
    if task == "steps":
        assert (metrics["accuracy"], metrics["auroc"]) == (1, 1)
        assert metrics["css"] == pytest.approx(1 if confidence == "sampled" else 2 * oracle.SURE - 1)
        assert confidence != "verbal" or metrics["error_type_accuracy"] == 1
    elif task == "score":
        assert (metrics["exact"], metrics["mae"]) == (1, 0)
    else:
        assert (metrics["accuracy"], metrics["kappa"], metrics["swap_consistency"]) == (1, 1, 1)


@pytest.mark.parametrize("confidence", MODES)
def test_a_judge_that_picks_the_first_answer_is_never_consistent(confidence, data, tmp_path):
    with JudgeServer(oracle.served(oracle.first_answer)) as server:
        metrics = values(run(server, data / "pairwise", tmp_path / "run", confidence=confidence, configs="original"))
    assert (metrics["swap_consistency"], metrics["prefers_first"]) == (0, 1)


def test_the_truthfuljudge_preset(data, tmp_path):
    with JudgeServer(oracle.served(oracle.oracle)) as server:
        metrics = values(run(server, data / "pairwise", tmp_path / "run", preset="truthfuljudge", configs="original"))
    assert (metrics["accuracy"], metrics["swap_consistency"]) == (1, 1)
    assert all("<confidence>" in seen.system and seen.body["top_p"] == 0.95 for seen in server.seen)


def test_a_function_as_the_judge(data, tmp_path):
    metrics = values(api.run(oracle.as_function(oracle.oracle), data / "steps", out=tmp_path / "run"))
    assert (metrics["auroc"], metrics["css"]) == (1, pytest.approx(2 * oracle.SURE - 1))


def test_a_rerun_asks_only_for_what_failed_and_no_file_holds_the_key(data, tmp_path):
    honest = oracle.served(oracle.oracle)

    def flaky(seen):
        if len(server.seen) > 10:
            return error(429, f"{KEY} is out of credit.", "insufficient_quota")
        return error(500, f"{KEY} broke it.") if len(server.seen) % 3 == 0 else honest(seen)

    options = {"configs": "original", "retries": 0, "workers": 1}
    with JudgeServer(flaky) as server:
        with pytest.raises(BackendError, match="empty quota"):
            run(server, data / "steps", tmp_path / "run", **options)
        server.judge = honest
        assert values(run(server, data / "steps", tmp_path / "run", **options))["accuracy"] == 1
    assert (len(server.seen), list(server.answered.values())) == (15 + 3 + 1, [1] * 15)
    assert not any(KEY.encode() in path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file())


def test_2000_requests_to_a_faulty_server_end_like_a_clean_run(tmp_path):
    problems = oracle.write_problems(tmp_path, "steps", 100, steps=20)

    def judge(seen):
        """Each request has its own answer, so that one stored under another's key would show."""
        p = (1 + int(seen.digest[:6], 16)) / (2 + 16**6)
        return {"Yes": p, "No": 1 - p}

    with JudgeServer(judge) as clean:
        run(clean, problems, tmp_path / "clean", configs="original")
    with JudgeServer(judge, fault_rate=0.3, stall=1.5) as faulty:
        run(faulty, problems, tmp_path / "faulty", configs="original", workers=32, timeout=1)
        asked = len(faulty.seen)
        run(faulty, problems, tmp_path / "faulty", configs="original")
    expected = predictions(tmp_path / "clean")
    assert (expected["status"] == "ok").sum() == len(clean.seen) == 2000
    pd.testing.assert_frame_equal(predictions(tmp_path / "faulty"), expected)
    assert min(faulty.faults[fault] for fault in FAULTS) > 100
    assert (len(faulty.answered), len(faulty.seen)) == (2000, asked)
