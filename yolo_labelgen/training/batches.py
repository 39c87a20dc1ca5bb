"""One epoch's batches: which samples each has, and the threads that make them ahead of time."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from typing import Any

import numpy as np

from ..problems.errors import UsageError
from ..workers.threads import map_ahead

Batch = tuple[Any, ...]


def share_out(
    count: int, batch_size: int, seed: int | None, rank: int, world_size: int
) -> list[np.ndarray[Any, Any]]:
    """Return the samples of each of one rank's batches. With no seed they are not shuffled.

    All ranks get the same number of batches, and between them each sample once. A sample is
    repeated only where a rank would otherwise have fewer samples than batches.
    """
    if batch_size < 1 or not 0 <= rank < world_size:
        raise UsageError("batches needs batch_size >= 1 and 0 <= rank < world_size")
    order = np.arange(count) if seed is None else np.random.default_rng(seed).permutation(count)
    batches = -(-count // (world_size * batch_size))
    share = np.resize(order, max(count, batches * world_size))[rank::world_size]
    ends = np.arange(1, batches)
    return np.split(share, np.minimum(ends * batch_size, len(share) - ends[::-1]))


class Batches:
    """An epoch that has a length. Each loop over it gives the same batches, on its own threads."""

    def __init__(self, make: Callable[[int], Batch], length: int, workers: int) -> None:
        self._make, self._length, self._workers = make, length, workers
        self._begun: Generator[Batch, None, None] | None = None

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Batch]:
        # The loop gets the only reference to the generator, so leaving the loop ends the threads.
        begun, self._begun = self._begun, None
        return begun or map_ahead(self._make, range(self._length), self._workers)

    def __next__(self) -> Batch:
        self._begun = self._begun or map_ahead(self._make, range(self._length), self._workers)
        return next(self._begun)
