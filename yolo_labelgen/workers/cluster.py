"""A Dask cluster as the engine's pool. Its workers share a file system with this machine."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from typing import Any

from .. import __version__
from ..problems.errors import LabelgenError, UsageError
from .pools import Pool, run_alone

_CONNECT_SECONDS, _NO_WORKER_SECONDS = 10, 30


class DaskCluster:
    """Made by `connect`. `shared` are paths that each worker must see."""

    def __init__(self, client: Any, address: str, shared: list[str]) -> None:
        self._client, self._address, self._shared = client, address, shared
        self._asked, self._last_had_workers, self._threads = 0.0, time.monotonic(), 1

    @contextmanager
    def pool(self, flush: Callable[[Any], None] | None) -> Iterator[Pool]:
        from distributed import KilledWorker

        # Tasks are not pure, as Dask must not answer from an earlier run of the same one.
        executor, shared = self._client.get_executor(pure=False), self._shared
        self._last_had_workers = time.monotonic()
        try:
            yield Pool(
                lambda work, task: executor.submit(_run, __version__, shared, flush, work, task),
                self._capacity,
            )
        except (KilledWorker, CancelledError, ImportError, ConnectionError) as error:
            raise LabelgenError(
                f"the cluster at {self._address} did not finish a task ({error!r}): see that it is"
                " up and has yolo-labelgen installed, then run the same command to go on"
            ) from None
        finally:
            executor.shutdown(wait=False)

    def _capacity(self) -> int:
        """Count the cluster's threads, anew each second, as workers come and go."""
        now = time.monotonic()
        if now - self._asked > 1:
            try:
                threads = sum(self._client.nthreads(callback_timeout=_CONNECT_SECONDS).values())
            except Exception as error:
                raise ConnectionError("the scheduler stopped answering") from error
            self._asked, self._threads = now, max(threads, 1)
            self._last_had_workers = now if threads else self._last_had_workers
            if now - self._last_had_workers > _NO_WORKER_SECONDS:
                raise LabelgenError(
                    f"the cluster at {self._address} has had no worker for {_NO_WORKER_SECONDS} s:"
                    f" start one with `dask worker {self._address}`, and run the same command"
                )
        return self._threads


@contextmanager
def connect(address: str, shared: list[str]) -> Iterator[DaskCluster]:
    try:
        from distributed import Client
    except ImportError:
        raise UsageError('--scheduler needs Dask: pip install "dask[distributed]"') from None

    # Dask's own time limit does not cover a port that accepts the connection and says nothing.
    attempt: Future[Any] = Future()

    def reach() -> None:
        try:
            attempt.set_result(Client(address, timeout=_CONNECT_SECONDS, set_as_default=False))
        except Exception as error:
            attempt.set_exception(error)

    threading.Thread(target=reach, daemon=True).start()
    try:
        client = attempt.result(_CONNECT_SECONDS + 2)
    except Exception as error:
        raise LabelgenError(
            f"no Dask scheduler answers at {address} ({str(error) or 'timed out'}): start one with"
            " `dask scheduler`, and give the address that it prints"
        ) from None
    with client:
        yield DaskCluster(client, address, shared)


def _run(version: str, shared: list[str], flush: Any, work: Any, task: Any) -> Any:
    if version != __version__:
        raise LabelgenError(f"a worker has yolo-labelgen {__version__}: install {version} there")
    for path in shared:
        if not os.path.exists(path):
            raise not_shared_error(path)
    result = run_alone(work, task)
    if flush:
        flush(result)
    return result


def not_shared_error(path: str) -> LabelgenError:
    advice = "every worker needs the images and the output folder at the same paths as here"
    return LabelgenError(f"a worker cannot see {path}: {advice}")
