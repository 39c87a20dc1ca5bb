"""The first pass over the image files: each one's size, orientation and content hash.

It decodes nothing, so every annotation is checked, and every shard named, before the long work.
"""

import errno
import os
import stat
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from .. import __version__
from ..images.header import BadImage, read_header
from .cluster import unseen
from .crew import Crew
from .engine import Engine

Records = NDArray[Any]
RECORD = np.dtype([
    ("name", "<u8"),  # a hash of the file's path
    ("stamp", "<u8"),  # a hash of its stats; 0 where they cannot vouch for its contents
    ("digest", "<u8"),  # a hash of its contents
    ("width", "<i4"),  # as stored; 0 for a file that is missing or bad
    ("height", "<i4"),
    ("orientation", "u1"),
])  # fmt: skip
MISSING = "is missing"

_JOB_FILES, _MOST_FOR_ONE_JOB = 2048, 65536
_BATCH_FILES, _SLOW_SECONDS = 64, 0.0005
_FIRST_READ = 1 << 19
_SETTLED_NS = 2 * 10**9  # FAT's clock: a file this young may change again under the same time
_NO_SUCH_FILE = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EINVAL, errno.ELOOP)


class Survey(NamedTuple):
    records: Records  # one for each file
    faults: dict[int, str]  # what is wrong with those that are missing or bad


class _Job(NamedTuple):
    files: Sequence[str]
    known: Records  # what an earlier run found, or zeros
    hashed: bool


def survey(
    files: Sequence[str], engine: Engine, cache: Records | None, hashed: bool = True
) -> Survey:
    records, faults = np.zeros(len(files), RECORD), dict[int, str]()
    names = (xxhash.xxh3_64_intdigest(file.encode(errors="surrogatepass")) for file in files)
    records["name"] = np.fromiter(names, np.uint64, len(files))
    if cache is not None and len(cache):
        nearest = cache.take(np.searchsorted(cache["name"], records["name"]), mode="clip")
        np.copyto(records, nearest, where=nearest["name"] == records["name"])

    def finished(number: int, part: Survey) -> None:
        records[parts[number]] = part.records
        faults.update({parts[number].start + row: fault for row, fault in part.faults.items()})

    size = _JOB_FILES if engine.remote or len(files) > _MOST_FOR_ONE_JOB else _MOST_FOR_ONE_JOB
    parts = [slice(start, start + size) for start in range(0, len(files), size)]
    jobs = (_Job(files[part], records[part], hashed) for part in parts)
    engine.run("Reading", _survey_files, jobs, [len(records[part]) for part in parts], finished)
    for row, fault in faults.items():
        if engine.remote and fault == MISSING and os.path.isfile(files[row]):
            raise unseen(files[row])
    return Survey(records, dict(sorted(faults.items())))


def _survey_files(job: _Job, crew: Crew) -> Survey:
    records, faults = job.known.tolist(), {}

    def look(row: int) -> None:
        try:
            records[row] = _look_at(job.files[row], records[row], job.hashed)
        except BadImage as fault:
            records[row], faults[row] = (records[row][0], 0, 0, 0, 0, 1), str(fault)

    for start in range(0, len(records), _BATCH_FILES):
        began, rest = time.perf_counter(), range(len(records))[start + 1 : start + _BATCH_FILES]
        look(start)
        # Threads help with large files and slow disks. On quick ones they only fight for the GIL.
        slow = time.perf_counter() - began > _SLOW_SECONDS
        done = list(crew.map(look, rest) if slow else map(look, rest))
        crew.did(1 if slow else 1 + len(done))
    return Survey(np.array(records, RECORD), faults)


def _look_at(file: str, known: tuple[int, ...], hashed: bool) -> tuple[int, ...]:
    try:
        status = os.stat(file)
    except (OSError, ValueError) as error:
        if getattr(error, "errno", errno.ENOENT) in _NO_SUCH_FILE:
            raise BadImage(MISSING) from None
        raise
    if not stat.S_ISREG(status.st_mode):
        raise BadImage(MISSING)
    times = status.st_mtime_ns, status.st_ctime_ns
    stamp = xxhash.xxh3_64_intdigest(b"%d %d %d %d" % (status.st_size, status.st_ino, *times))
    if stamp == known[1]:
        return known
    settled = time.time_ns() - max(times) > _SETTLED_NS
    with open(file, "rb", buffering=0) as stream:
        start = stream.read(min(status.st_size, _FIRST_READ))
        header, hasher = read_header(start, file), xxhash.xxh3_64(start)
        while hashed and len(start) < status.st_size and (block := stream.read(_FIRST_READ)):
            hasher.update(block)
    return known[0], stamp if settled else 0, hasher.intdigest(), *header


def new_cache(records: Records, old: Records) -> bytes | None:
    """The side file that spares the next run from reading unchanged images, if it has changed."""
    kept = records[records["stamp"] != 0]
    data: bytes = kept[np.argsort(kept["name"], kind="stable")].tobytes()
    return None if data == old.tobytes() else data + _signature(data)


def read_cache(file: Path) -> Records:
    with suppress(FileNotFoundError):
        data = memoryview(file.read_bytes())
        if data[-8:] == _signature(data[:-8]):
            return np.frombuffer(data[:-8], RECORD)
    return np.zeros(0, RECORD)


def _signature(data: bytes | memoryview) -> bytes:
    return xxhash.xxh3_64_digest(data, xxhash.xxh3_64_intdigest(__version__.encode()))
