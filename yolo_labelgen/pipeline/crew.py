"""The threads over which a task spreads its images. Decoding and resizing release the GIL."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")
_BATCH_SECONDS, _LONGEST_BATCH = 0.01, 16


class Crew:
    """Several tasks may share one crew. `advance` hears of each finished item."""

    def __init__(self, threads: int, advance: Callable[[int], object] = lambda count: None) -> None:
        self._pool = ThreadPoolExecutor(threads) if threads > 1 else None
        self._ahead = threads + 1
        self._stopped = False
        self._advance = advance

    def map(self, work: Callable[[int], T], count: int) -> Iterator[T]:
        """`work(0)`, `work(1)`, ... in order, with a bounded number of them done ahead."""

        def batch(rows: range) -> tuple[list[T], float]:
            if self._stopped:
                raise CancelledError
            began = perf_counter()
            return [work(row) for row in rows], perf_counter() - began

        waiting: deque[Future[tuple[list[T], float]]] = deque()
        start, size = 0, 1
        while start < count or waiting:
            if self._pool is None:
                results, seconds = batch(range(start, start := min(start + size, count)))
            else:
                while start < count and len(waiting) < self._ahead:
                    rows = range(start, start := min(start + size, count))
                    waiting.append(self._pool.submit(batch, rows))
                results, seconds = waiting.popleft().result()
            # Handing over costs as much as a thumbnail, and a batch of 12 MP photos delays Ctrl-C.
            size = max(
                1, min(int(_BATCH_SECONDS * len(results) / (seconds + 1e-9)), _LONGEST_BATCH)
            )
            self.did(len(results))
            yield from results

    def did(self, count: int) -> None:
        """Report items that a task did itself."""
        if self._stopped:
            raise CancelledError
        self._advance(count)

    def stop(self) -> None:
        """Make every task raise `CancelledError` soon."""
        self._stopped = True

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()
