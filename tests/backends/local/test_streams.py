"""Passes that run side by side give what they give one after another, and none outlives a failure."""

import threading
import time

import pytest
import torch

from confprobench_hf.backends.local import packed, streams
from confprobench_hf.backends.local.streams import Relay, Streams, single_core_threads
from tests.support.local_judges import assert_equals_plain_passes, by_key, step_requests, tiny_backend
from tests.support.tiny_models import VISION_ARCHITECTURES


@pytest.fixture(autouse=True)
def two_streams_for_short_passes(monkeypatch):
    monkeypatch.setattr(packed, "_SHORTEST_STREAMED", 4)
    monkeypatch.setattr(packed, "_CPU_PASS", 24)
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def on_a_stream():
    return threading.current_thread().name.startswith("confprobench-stream")


def streamed_passes(backend):
    """For each pass on a stream, whether it had images."""
    seen = []

    def note(module, arguments, keywords):
        if on_a_stream():
            seen.append(keywords.get("pixel_values") is not None)

    backend.model.register_forward_pre_hook(note, with_kwargs=True)
    return seen


@pytest.mark.parametrize("architecture", VISION_ARCHITECTURES)
def test_each_architecture_equals_plain_passes_on_streams(architecture):
    backend, requests = tiny_backend(architecture), step_requests(2)
    assert backend.prepare(requests)["path"] == "packed"
    seen = streamed_passes(backend)
    assert_equals_plain_passes(backend, requests)
    assert seen.count(True) == 2
    assert seen.count(False) >= 4


@pytest.mark.parametrize("threads", [2, 3, 4])
@pytest.mark.parametrize("late", [0, 1])
def test_the_answers_do_not_depend_on_which_stream_is_ahead(threads, late):
    torch.set_num_threads(threads)
    backend, requests = tiny_backend("gemma3", text={"sliding_window": 5}), step_requests(1)
    assert backend.prepare(requests)["path"] == "packed"
    unhindered = by_key(backend, requests)

    def hinder(*_):
        if on_a_stream() and packed.current_pass.get().place % 2 == late:
            time.sleep(0.01)

    for layer in backend.model.get_decoder().layers:
        layer.register_forward_pre_hook(hinder)
    assert assert_equals_plain_passes(backend, requests) == unhindered


@pytest.mark.parametrize("place", [0, 1, 2])
def test_running_out_of_memory_on_one_stream_costs_no_answer(place):
    backend, requests = tiny_backend("llama"), step_requests(0)
    backend.prepare(requests)
    failures = [torch.OutOfMemoryError("out of memory")]

    def fail_once(*_):
        if failures and on_a_stream() and packed.current_pass.get().place == place:
            raise failures.pop()

    backend.model.get_decoder().layers[1].register_forward_pre_hook(fail_once)
    before = backend.batch_tokens
    assert_equals_plain_passes(backend, requests)
    assert backend.batch_tokens == before // 2


def test_an_interrupt_leaves_no_pass_running_and_starts_no_more(monkeypatch):
    relay, started, ended, wait = Relay(6), [], [], streams.wait
    both_inside = threading.Barrier(3)

    def endless(place):
        started.append(place)
        try:
            if place < 2:
                both_inside.wait()
            while True:
                with relay.turn(place):
                    time.sleep(0.001)
        finally:
            ended.append(place)

    def interrupt_once(futures):
        monkeypatch.setattr(streams, "wait", wait)
        both_inside.wait()
        raise KeyboardInterrupt

    monkeypatch.setattr(streams, "wait", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        Streams(torch.nn.Linear(1, 1)).run([lambda place=place: endless(place) for place in range(6)], relay)
    assert sorted(started) == sorted(ended) == [0, 1]


def test_a_failure_stops_the_other_pass_at_its_next_layer():
    model, relay, passed = torch.nn.ModuleList([torch.nn.Identity()]), Relay(2), []

    def encode_for_long():
        for _ in range(500):
            passed.append(model[0](1))
            time.sleep(0.01)

    with pytest.raises(ZeroDivisionError):
        Streams(model).run([encode_for_long, lambda: 1 / 0], relay)
    assert len(passed) < 500
    assert model[0](1) == 1


def test_a_model_that_may_keep_state_gets_no_streams():
    class Own(torch.nn.Linear):
        pass

    offloaded = torch.nn.Linear(1, 1)
    offloaded._hf_hook = object()
    models = [torch.nn.Linear(1, 1), Own(1, 1), offloaded, torch.nn.Linear(1, 1, device="meta")]
    assert [Streams(torch.nn.Sequential(model)).count for model in models] == [2, 1, 1, 1]


def test_many_threads_split_each_operation_instead():
    torch.set_num_threads(5)
    assert Streams(torch.nn.Linear(1, 1)).count == 1


def test_a_single_core_thread_leaves_the_callers_threads_alone():
    with single_core_threads(2, "test") as pool:
        assert set(pool.map(lambda _: torch.get_num_threads(), range(8))) == {1}
    assert torch.get_num_threads() == 2
