"""The engine, which chooses a pool for each stage and keeps it fed."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from itertools import islice
from typing import Any

from ..geometry import blocks
from .cluster import DaskCluster, connect, not_shared_error
from .pools import Advance, Pool, Result, Task, Work, process_pool, thread_pool
from .threads import usable_cores

Progress = Callable[[str, int], AbstractContextManager[Advance]]
"""Given a stage's name and image count, this opens a context that takes finished counts."""

_TASKS_FOR_A_PROCESS = 16  # Fewer do not repay its start, or the idle cores at the end.
_LIGHT_TASK = 2048
_POLL_SECONDS = 0.1  # On Windows, Ctrl-C does not end a wait.


def no_progress(stage: str, total: int) -> AbstractContextManager[Advance]:
    return nullcontext(lambda count: None)


class Engine:
    """Runs tasks wherever the user asked. Its callers need not know where that is."""

    def __init__(self, workers: int, progress: Progress, cluster: DaskCluster | None) -> None:
        self.workers, self._progress, self._cluster = workers, progress, cluster

    def run(
        self,
        stage: str,
        work: Work[Task, Result],
        tasks: Iterable[Task],
        sizes: Sequence[int],
        flush: Callable[[Result], None] | None = None,
    ) -> Generator[tuple[int, Result], None, None]:
        """Yield each task's number and result as they come. Close the iterator to stop early.

        `sizes` holds each task's number of images, and tasks are drawn only as workers need them.
        What a task wrote can be flushed only by its own machine. So a worker on another machine
        calls `flush` on its result before it sends it.
        """
        if not sizes:
            return
        waiting, running = enumerate(tasks), dict[Future[Result], int]()
        with (
            self._progress(stage, sum(sizes)) as advance,
            self._pool(len(sizes), advance, flush) as pool,
        ):
            while True:
                for number, task in islice(waiting, max(2 * pool.capacity() - len(running), 0)):
                    running[pool.submit(work, task)] = number
                if not running:
                    return
                done = wait(running, _POLL_SECONDS, FIRST_COMPLETED).done
                for future in sorted(done, key=lambda f: f.cancelled() or bool(f.exception())):
                    number = running.pop(future)
                    yield number, future.result()
                    if not pool.reports_progress:
                        advance(sizes[number])

    def divide(self, count: int) -> list[slice]:
        """Cut light work into tasks. Threads would fight for the GIL, so they get only one."""
        is_for_threads = self._cluster is None and count < 2 * _TASKS_FOR_A_PROCESS * _LIGHT_TASK
        return blocks(count, max(count, 1) if is_for_threads else _LIGHT_TASK)

    def expect_same_view(self, file: str, workers_see_it: bool) -> None:
        """Stop if this machine and a cluster's workers disagree on whether a file exists."""
        if self._cluster is not None and _is_visible(file) != workers_see_it:
            raise not_shared_error(file)

    def _pool(
        self, tasks: int, advance: Advance, flush: Callable[[Any], None] | None
    ) -> AbstractContextManager[Pool]:
        if self._cluster is not None:
            return self._cluster.pool(flush)
        processes = min(self.workers, tasks // _TASKS_FOR_A_PROCESS)
        if processes < 2:
            return thread_pool(self.workers, advance)
        return process_pool(processes, -(-self.workers // processes))


def _is_visible(file: str) -> bool:
    if not os.path.isfile(file) and os.path.isdir(folder := os.path.dirname(file)):
        os.listdir(folder)  # This refreshes NFS's view of the folder.
    return os.path.isfile(file)


@contextmanager
def start_engine(
    workers: int | None, scheduler: str | None, progress: Progress, shared: Sequence[str] = ()
) -> Iterator[Engine]:
    """Start an engine. `shared` are the paths that a cluster's workers must see."""
    with ExitStack() as stack:
        cluster = stack.enter_context(connect(scheduler, list(shared))) if scheduler else None
        yield Engine(workers or usable_cores(), progress, cluster)
