"""Writes a large file on a thread of its own, and on Linux past the page cache.

Copying a shard through the cache costs a tenth of a conversion's CPU time, and pushes the source's
images out of memory. A direct write costs almost none but waits for the disk, hence the thread.
"""

import errno
import io
import os
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..geometry import Pixels
from ..workers.threads import submit

_BUFFER_BYTES, _ALIGNMENT = 1 << 22, 1 << 12


class Stream:
    """Fills one of two buffers while the other is being written. Made by `new_file`."""

    def __init__(self, file: io.FileIO, thread: ThreadPoolExecutor) -> None:
        self._file, self._thread = file, thread
        memory = np.empty(2 * _BUFFER_BYTES + _ALIGNMENT, np.uint8)
        start = -memory.ctypes.data % _ALIGNMENT
        self._buffer, self._spare = memory[start : start + 2 * _BUFFER_BYTES].reshape(2, -1)
        self._filled, self._is_direct = 0, False
        self._writing: Future[None] | None = None

    def write(self, piece: Any) -> None:
        rest = np.frombuffer(piece, np.uint8)
        while len(rest):
            count = min(len(rest), _BUFFER_BYTES - self._filled)
            self._buffer[self._filled : self._filled + count] = rest[:count]
            self._filled, rest = self._filled + count, rest[count:]
            if self._filled == _BUFFER_BYTES:
                if self._writing is None:
                    self._set_direct(True)
                else:
                    self._writing.result()
                self._writing = submit(self._thread, self._write_all, self._buffer)
                self._buffer, self._spare, self._filled = self._spare, self._buffer, 0

    def finish(self) -> None:
        """Write what is left, which goes through the cache, as it does not fill whole blocks."""
        if self._writing is not None:
            self._writing.result()
            self._set_direct(False)
        self._write_all(self._buffer[: self._filled])

    def _write_all(self, data: Pixels) -> None:
        while len(data):
            try:
                data = data[self._file.write(data.data) :]
            except OSError as error:
                if error.errno != errno.EINVAL or not self._is_direct:
                    raise
                self._set_direct(False)  # This file system wants another alignment.

    def _set_direct(self, is_direct: bool) -> None:
        self._is_direct = is_direct
        if sys.platform == "linux":
            import fcntl

            with suppress(OSError):  # Not every file system can.
                fcntl.fcntl(self._file, fcntl.F_SETFL, os.O_DIRECT if is_direct else 0)


@contextmanager
def new_file(path: Path) -> Iterator[Stream]:
    with io.FileIO(path, "x") as file, ThreadPoolExecutor(1) as thread:
        stream = Stream(file, thread)
        yield stream
        stream.finish()
