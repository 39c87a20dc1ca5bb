"""Durable writes, renames and locks, on file systems that lack some of them."""

import errno
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_UNSUPPORTED = {errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.ENOLCK}
_READER_SECONDS = 5


@contextmanager
def _where_supported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise


def flush_file(file: Path) -> None:
    with open(file, "r+b") as stream, _where_supported():
        os.fsync(stream.fileno())


def flush_names(folder: Path) -> None:
    # Windows cannot open a folder, and has no need to, as NTFS journals its names.
    with suppress(PermissionError), _where_supported():
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def replace(source: Path, target: Path) -> None:
    """Rename a file. Windows refuses while a reader or a virus scanner has either one open."""
    deadline = time.monotonic() + _READER_SECONDS
    while True:
        try:
            return os.replace(source, target)
        except PermissionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def free_bytes(folder: Path) -> float:
    """Return the free space. Some mounts report none, and then only writing can tell."""
    with suppress(OSError):
        return shutil.disk_usage(folder).free or float("inf")
    return float("inf")


@contextmanager
def try_lock(file: Path) -> Iterator[bool]:
    """Lock a file, and tell whether that worked. The system drops the lock with its process.

    On a file system that has no locks, it always works.
    """
    with open(file, "ab") as stream:
        try:
            with _where_supported():
                if sys.platform == "win32":
                    import msvcrt

                    msvcrt.locking(stream.fileno(), msvcrt.LK_NBLCK, 1)
                else:
                    import fcntl

                    fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = True
        except (BlockingIOError, PermissionError):
            is_ours = False
        yield is_ours


def stamp(status: os.stat_result) -> bytes:
    """Return what changes about a file when it is written to or replaced."""
    times = status.st_mtime_ns, status.st_ctime_ns
    return b"%d %d %d %d" % (status.st_size, status.st_ino, *times)
