"""Threads that share out images. Decoding and resizing release the GIL.

While there is a task for every thread, each does its own images, which is fastest. With fewer
tasks, as on a set of one shard and at the end of every run, they hand images to the idle ones.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")
Job = TypeVar("Job")
_BATCH_SECONDS, _LONGEST_BATCH = 0.01, 16


class Crew:
    """`advance` hears of each finished item."""

    def __init__(self, threads: int, advance: Callable[[int], object] = lambda count: None) -> None:
        self._threads, self._advance = threads, advance
        self._helpers = ThreadPoolExecutor(threads)  # none is started until it is needed
        self._tasks: list[None] = []  # a list, as its append and pop need no lock
        self._stopped = False

    def run(self, task: Callable[[Job, "Crew"], T], job: Job) -> T:
        self._tasks.append(None)
        try:
            return task(job, self)
        finally:
            self._tasks.pop()

    def map(self, work: Callable[[int], T], rows: range) -> Iterator[T]:
        """`work` on each row, in order, with a bounded number of them done ahead."""

        def batch(part: range) -> tuple[list[T], float]:
            began = perf_counter()
            return [work(row) for row in part], perf_counter() - began

        handed: deque[Future[tuple[list[T], float]]] = deque()
        size = 1
        while rows or handed:
            tasks = len(self._tasks)
            share = self._threads // tasks + 2 if tasks < self._threads else 0
            while rows and len(handed) < share:
                handed.append(self._helpers.submit(batch, rows[:size]))
                rows = rows[size:]
            if handed:
                results, seconds = handed.popleft().result()
                # Handing over costs as much as a thumbnail; a batch of large photos delays Ctrl-C.
                each = (seconds + 1e-9) / len(results)
                size = min(int(_BATCH_SECONDS / each) + 1, _LONGEST_BATCH)
            else:
                results, rows = [work(rows[0])], rows[1:]
            self.did(len(results))
            yield from results

    def did(self, count: int) -> None:
        """Report finished items. This is where a stopped task ends."""
        if self._stopped:
            raise CancelledError
        self._advance(count)

    def stop(self) -> None:
        self._stopped = True

    def close(self) -> None:
        self._helpers.shutdown(cancel_futures=True)
