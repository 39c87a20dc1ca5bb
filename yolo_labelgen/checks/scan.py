"""The first pass over the image files, for each one's size, orientation and content hash.

It decodes nothing, so every annotation is checked, and every shard named, before the long work.
"""

import errno
import os
import stat
import time
from collections.abc import Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from .. import __version__
from ..geometry import blocks
from ..images.header import BadImage, read_header
from ..images.libraries import reuse_memory
from ..problems.wording import format_bytes
from ..store.disk import stamp
from ..text import read_bytes
from ..workers.engine import Engine
from ..workers.threads import ImageThreads

ImageInfo = NDArray[Any]
IMAGE_INFO = np.dtype([
    ("name", "<u8"),  # It is a hash of the file's path.
    ("stamp", "<u8"),  # It is a hash of its stats, or 0 where they cannot vouch for its contents.
    ("digest", "<u8"),  # It is a hash of its contents.
    ("width", "<i4"),  # This and the rest are its `Header`. The width is 0 if it is missing or bad.
    ("height", "<i4"),
    ("orientation", "u1"),
    ("disputed", "?"),
])  # fmt: skip
MISSING = "is missing"
MAX_FILE_BYTES = 4 * 10**9

_BATCH_FILES, _SLOW_SECONDS = 64, 0.0005
_SETTLED_NS = 2 * 10**9  # On FAT, a file this young may change again under the same time.
_NO_SUCH_FILE = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EINVAL, errno.ELOOP)


class Scan(NamedTuple):
    info: ImageInfo  # It has a row for each file.
    faults: dict[int, str]  # It says what is wrong with those that are missing or bad.

    def part(self, start: int, end: int) -> "Scan":
        faults = {row - start: fault for row, fault in self.faults.items() if start <= row < end}
        return Scan(self.info[start:end], faults)


class _ScanTask(NamedTuple):
    files: Sequence[str]
    known: ImageInfo  # It holds what an earlier run found, or zeros.


def scan_images(files: Sequence[str], engine: Engine, cache: bytes) -> Scan:
    """Look at each file. One whose stats are as `cache` has them is not read again."""
    info, faults = np.zeros(len(files), IMAGE_INFO), dict[int, str]()
    names = (xxhash.xxh3_64_intdigest(file.encode(errors="surrogatepass")) for file in files)
    info["name"] = np.fromiter(names, np.uint64, len(files))
    if len(cache) > 8 and cache[-8:] == _signature(memoryview(cache)[:-8]):
        known = np.frombuffer(memoryview(cache)[:-8], IMAGE_INFO)
        nearest = known.take(np.searchsorted(known["name"], info["name"]), mode="clip")
        np.copyto(info, nearest, where=nearest["name"] == info["name"])

    parts = engine.divide(len(files))
    tasks = (_ScanTask(files[part], info[part]) for part in parts)
    sizes = [part.stop - part.start for part in parts]
    with closing(engine.run("Reading", _scan_files, tasks, sizes)) as results:
        for number, found in results:
            info[parts[number]] = found.info
            faults |= {parts[number].start + row: fault for row, fault in found.faults.items()}
    for row, fault in faults.items():
        if fault == MISSING:
            engine.expect_same_view(files[row], workers_see_it=False)
    return Scan(info, dict(sorted(faults.items())))


def cache_of(info: ImageInfo) -> bytes:
    """Return the side file that spares the next run from reading unchanged images."""
    kept = info[info["stamp"] != 0]
    data: bytes = kept[np.argsort(kept["name"], kind="stable")].tobytes()
    return data + _signature(data) if data else b""


def _signature(data: bytes | memoryview) -> bytes:
    return xxhash.xxh3_64_digest(data, xxhash.xxh3_64_intdigest(__version__.encode()))


def _scan_files(task: _ScanTask, threads: ImageThreads) -> Scan:
    rows, faults = task.known.tolist(), {}
    reuse_memory()

    def look(row: int) -> None:
        try:
            rows[row] = _look_at(task.files[row], rows[row])
        except BadImage as fault:
            rows[row], faults[row] = (rows[row][0], 0, 0, 0, 0, 1, False), str(fault)

    for batch in blocks(len(rows), _BATCH_FILES):
        began, rest = time.perf_counter(), range(batch.start + 1, batch.stop)
        look(batch.start)
        # Threads help with large files and slow disks. On quick ones they only fight for the GIL.
        is_slow = time.perf_counter() - began > _SLOW_SECONDS
        threads.advance(1)
        for _ in threads.map(look, rest) if is_slow else map(look, rest):
            threads.advance(1)
    return Scan(np.array(rows, IMAGE_INFO), faults)


def _look_at(file: str, known: tuple[int, ...]) -> tuple[int, ...]:
    try:
        status = os.stat(file)
    except (OSError, ValueError) as error:
        if getattr(error, "errno", errno.ENOENT) in _NO_SUCH_FILE:
            raise BadImage(MISSING) from None
        raise
    if not stat.S_ISREG(status.st_mode):
        raise BadImage(MISSING)
    if status.st_size > MAX_FILE_BYTES:
        raise BadImage(f"is a file of over {format_bytes(MAX_FILE_BYTES)}, which is the limit")
    mark = xxhash.xxh3_64_intdigest(stamp(status))
    if mark == known[1]:
        return known
    is_settled = time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) > _SETTLED_NS
    data = read_bytes(file)
    return known[0], mark * is_settled, xxhash.xxh3_64_intdigest(data), *read_header(data)
