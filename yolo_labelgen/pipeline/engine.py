"""Runs tasks on threads, on processes or on a cluster. It knows nothing of images."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from ..problems import LabelgenError
from .crew import Crew

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Job = TypeVar("Job")
Result = TypeVar("Result")
Advance = Callable[[int], object]
Progress = Callable[[str, int], AbstractContextManager[Advance]]
"""Given a stage's name and its number of images, a context that takes counts of finished ones."""

_JOBS_FOR_A_PROCESS = 16  # fewer do not repay its start, or the idle cores at the end
_POLL_SECONDS = 0.1  # on Windows, Ctrl-C does not end a wait


def no_progress(stage: str, total: int) -> AbstractContextManager[Advance]:
    return nullcontext(lambda count: None)


class Pool(NamedTuple):
    submit: Callable[[Any, Any], Future[Any]]  # of a task and its job
    capacity: Callable[[], int]  # how many jobs can run at once
    reports_progress: bool = False


class Cluster(Protocol):
    def pool(self, prepare: Callable[[], None]) -> AbstractContextManager[Pool]: ...


class Engine:
    """`prepare` is called in each worker that is not this process."""

    def __init__(
        self,
        workers: int | None,
        progress: Progress = no_progress,
        prepare: Callable[[], None] = lambda: None,
        cluster: Cluster | None = None,
    ) -> None:
        self._workers = workers or usable_cores()
        self._progress, self._prepare, self._cluster = progress, prepare, cluster
        self.remote = cluster is not None

    def run(
        self,
        stage: str,
        task: Callable[[Job, Crew], Result],
        jobs: Iterable[Job],
        sizes: Sequence[int],
        finished: Callable[[int, Result], None],
        meanwhile: Callable[[], None] = lambda: None,
    ) -> None:
        """Call `finished` here with each job's number and result, as they come.

        `sizes` holds each job's number of images. Jobs are drawn only as workers need them.
        `meanwhile` is called here whenever there is nothing else to do.
        """
        if not sizes:
            return
        waiting, running = enumerate(jobs), dict[Future[Result], int]()
        with self._progress(stage, sum(sizes)) as advance, self._pool(len(sizes), advance) as pool:
            while True:
                for number, job in islice(waiting, max(2 * pool.capacity() - len(running), 0)):
                    running[pool.submit(task, job)] = number
                if not running:
                    return
                done = wait(running, _POLL_SECONDS, FIRST_COMPLETED).done
                if not done:
                    meanwhile()
                for future in sorted(done, key=lambda f: f.cancelled() or bool(f.exception())):
                    number = running.pop(future)
                    finished(number, future.result())
                    if not pool.reports_progress:
                        advance(sizes[number])

    def _pool(self, jobs: int, advance: Advance) -> AbstractContextManager[Pool]:
        if self._cluster is not None:
            return self._cluster.pool(self._prepare)
        processes = min(self._workers, jobs // _JOBS_FOR_A_PROCESS)
        if processes < 2:
            return _threads(self._workers, advance)
        return _processes(processes, -(-self._workers // processes), self._prepare)


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_alone(task: Callable[[Job, Crew], Result], job: Job, threads: int = 1) -> Result:
    """Run a task in a worker process, with a crew of its own."""
    with closing(Crew(threads)) as crew:
        return crew.run(task, job)


@contextmanager
def _threads(count: int, advance: Advance) -> Iterator[Pool]:
    with closing(Crew(count, advance)) as crew, ThreadPoolExecutor(count) as drivers:
        try:
            yield Pool(lambda task, job: drivers.submit(crew.run, task, job), lambda: count, True)
        finally:
            crew.stop()
            drivers.shutdown(cancel_futures=True)


@contextmanager
def _processes(count: int, threads: int, prepare: Callable[[], None]) -> Iterator[Pool]:
    # loky neither forks nor imports the caller's script, so that needs no __main__ guard.
    import multiprocessing

    import loky

    lifeline, held = multiprocessing.Pipe(duplex=False)
    executor = loky.ProcessPoolExecutor(
        count, initializer=_start_worker, initargs=(lifeline, prepare)
    )
    try:
        yield Pool(lambda task, job: executor.submit(run_alone, task, job, threads), lambda: count)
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


def _start_worker(lifeline: Connection, prepare: Callable[[], None]) -> None:
    """Only the parent holds the pipe's other end. When that closes, even by kill -9, we go."""

    def follow_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
    prepare()
