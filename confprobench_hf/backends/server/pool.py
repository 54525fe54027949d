"""Running jobs on threads, in order, with few of them waiting."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from queue import Empty, SimpleQueue
from typing import TypeVar

Result = TypeVar("Result")
Job = Callable[[threading.Event], Result]

_GRACE_SECONDS = 2.0


def as_ready(jobs: Iterable[Job[Result]], workers: int) -> Iterator[Result]:
    """Yield each job's result as it comes. A job is given an event that is set when it should give up.

    After an exception no job starts, and results that are there or nearly there are yielded before it is raised:
    they have been paid for. The threads are daemons, so a stalled server cannot keep the process alive.
    """
    todo: SimpleQueue[Job[Result] | None] = SimpleQueue()
    done: SimpleQueue[Result | BaseException] = SimpleQueue()
    stop = threading.Event()

    def work() -> None:
        while (job := todo.get()) is not None:
            try:
                done.put(job(stop))
            except BaseException as error:
                # In this order, the cause comes before the `Stopped` of other jobs.
                done.put(error)
                stop.set()

    waiting = threads = 0
    source, has_more = iter(jobs), True
    try:
        while True:
            try:
                while has_more and waiting < 2 * workers and (done.empty() or waiting <= workers) and not stop.is_set():
                    if (job := next(source, None)) is None:
                        has_more = False
                        break
                    todo.put(job)
                    waiting += 1
                    if threads < workers:
                        threading.Thread(target=work, daemon=True).start()
                        threads += 1
                if not waiting:
                    return
                result = done.get()
                waiting -= 1
                if isinstance(result, BaseException):
                    raise result
            except BaseException as error:
                stop.set()
                yield from _drain(done, waiting, 0 if isinstance(error, KeyboardInterrupt) else _GRACE_SECONDS)
                raise
            yield result
    finally:
        stop.set()
        for _ in range(threads):
            todo.put(None)


def _drain(done: SimpleQueue[Result | BaseException], waiting: int, seconds: float) -> Iterator[Result]:
    deadline = time.monotonic() + seconds
    for _ in range(waiting):
        try:
            result = done.get(timeout=max(0, deadline - time.monotonic()))
        except Empty:
            return
        if not isinstance(result, BaseException):
            yield result
