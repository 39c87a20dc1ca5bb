"""The pools of this machine: threads, and for long runs, processes."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ..problems.errors import LabelgenError
from .threads import ImageThreads, submit

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Task = TypeVar("Task")
Result = TypeVar("Result")
Work = Callable[[Task, ImageThreads], Result]
Advance = Callable[[int], object]


class Pool(NamedTuple):
    submit: Callable[[Work[Any, Any], Any], Future[Any]]
    capacity: Callable[[], int]  # It tells how many tasks can run at once.
    reports_progress: bool = False


def run_alone(work: Work[Task, Result], task: Task, count: int = 1) -> Result:
    """Run a task in a worker process, with `count` threads of its own."""
    with closing(ImageThreads(count)) as threads:
        return threads.run(work, task)


@contextmanager
def thread_pool(count: int, advance: Advance) -> Iterator[Pool]:
    with closing(ImageThreads(count, advance)) as threads, ThreadPoolExecutor(count) as drivers:
        try:
            yield Pool(lambda *task: submit(drivers, threads.run, *task), lambda: count, True)
        finally:
            threads.stop()
            drivers.shutdown(cancel_futures=True)


@contextmanager
def process_pool(count: int, threads: int) -> Iterator[Pool]:
    # loky neither forks nor imports the caller's script, so that needs no __main__ guard.
    import multiprocessing

    import loky

    lifeline, held = multiprocessing.Pipe(duplex=False)
    executor = loky.ProcessPoolExecutor(count, initializer=_start_worker, initargs=(lifeline,))

    def send(work: Work[Any, Any], task: Any) -> Future[Any]:
        return submit(executor, run_alone, work, task, threads)

    try:
        yield Pool(send, lambda: count)
        executor.shutdown()
    except BrokenExecutor:
        raise LabelgenError(
            "a worker process died, perhaps for lack of memory: run the same command to go on"
            " from the finished shards, with fewer --workers if it happens again"
        ) from None
    finally:
        held.close()
        executor.shutdown()
        lifeline.close()


def _start_worker(lifeline: Connection) -> None:
    """Only the parent holds the pipe's other end. When that closes, even by kill -9, we go."""

    def follow_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
