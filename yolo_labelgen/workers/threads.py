"""Threads that share out the items of tasks. Decoding and resizing release the GIL."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from time import perf_counter
from typing import Any, TypeVar

from ..problems.errors import LabelgenError

T = TypeVar("T")
Item = TypeVar("Item")
_BATCH_SECONDS, _LONGEST_BATCH = 0.01, 16


def usable_cores() -> int:
    """Count the cores that this process may use, within a container's CPU quota if it has one."""
    import loky

    return int(loky.cpu_count())


def submit(threads: ThreadPoolExecutor, function: Callable[..., T], *arguments: Any) -> Future[T]:
    try:
        return threads.submit(function, *arguments)
    except RuntimeError as error:
        raise LabelgenError(f"the system refused a thread ({error}): use fewer --workers") from None


def map_ahead(
    function: Callable[[Item], T], items: Iterable[Item], threads: int
) -> Generator[T, None, None]:
    """Yield the results in order, while `threads` threads work a little ahead.

    With no threads, the caller does the work. Closing the generator ends the threads.
    """
    if not threads:
        yield from map(function, items)
        return
    executor, ahead = ThreadPoolExecutor(threads), deque[Future[T]]()
    try:
        for item in items:
            ahead.append(submit(executor, function, item))
            if len(ahead) > threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        executor.shutdown(cancel_futures=True)


class ImageThreads:
    """The threads that a task may hand its images to. `advance` hears of each finished one.

    While there is a task for every thread, each does its own images, which is fastest. With fewer
    tasks, as on a set of one shard and at the end of every run, they hand images to idle threads.
    """

    def __init__(self, count: int, advance: Callable[[int], object] = lambda count: None) -> None:
        self._count, self._advance = count, advance
        self._helpers = ThreadPoolExecutor(count)  # None is started until it is needed.
        self._tasks: list[None] = []  # This is a list, as its append and pop need no lock.
        self._stopped = False

    def run(self, work: Callable[[Item, ImageThreads], T], task: Item) -> T:
        self._tasks.append(None)
        try:
            return work(task, self)
        finally:
            self._tasks.pop()

    def map(self, work: Callable[[int], T], rows: range) -> Iterator[T]:
        """Yield `work` on each row, in order, with a bounded number of them done ahead."""

        def batch(part: range) -> tuple[list[T], float]:
            began = perf_counter()
            return [work(row) for row in part], perf_counter() - began

        handed: deque[Future[tuple[list[T], float]]] = deque()
        size = 1
        while rows or handed:
            tasks = len(self._tasks)
            share = self._count // tasks + 2 if tasks < self._count else 0
            while rows and len(handed) < share:
                handed.append(submit(self._helpers, batch, rows[:size]))
                rows = rows[size:]
            if handed:
                results, seconds = handed.popleft().result()
                # Handing over costs as much as a thumbnail; a batch of large photos delays Ctrl-C.
                each = (seconds + 1e-9) / len(results)
                size = min(int(_BATCH_SECONDS / each) + 1, _LONGEST_BATCH)
            else:
                results, rows = [work(rows[0])], rows[1:]
            yield from results

    def advance(self, count: int) -> None:
        """Report finished items. This is where a stopped task ends."""
        if self._stopped:
            raise CancelledError
        self._advance(count)

    def stop(self) -> None:
        self._stopped = True

    def close(self) -> None:
        self._helpers.shutdown(cancel_futures=True)
