"""The output folder while `convert` holds it: the lock, which files are ours, and the commit."""

from __future__ import annotations

import errno
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from ..problems import DatasetError
from .manifest import GENERATOR, NAME, Manifest, ShardEntry, load_manifest
from .seal import is_sealed

_LOCK, _CACHE = f".{GENERATOR}.lock", f".{GENERATOR}.cache"
_SHARD = re.compile(r"(\w+-\d{5,})-[0-9a-f]{16}\.h5")
_PARTIAL = re.compile(rf"\.{GENERATOR}\.[0-9a-f]{{16}}\.partial")


def shard_name(split: str, number: int, fingerprint: str) -> str:
    return f"{split}-{number:05d}-{fingerprint}.h5"


def partial_file(folder: Path) -> Path:
    """A name to write under. It is unique, as a cancelled worker may still be writing its own."""
    return folder / f".{GENERATOR}.{os.urandom(8).hex()}.partial"


def flush_to_disk(file: Path, uncache: bool = False) -> None:
    with open(file, "r+b") as stream:
        os.fsync(stream.fileno())
        if sys.platform == "linux" and uncache:
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


class OutputFolder:
    """Made by `hold_folder`. Only its holder renames and removes files; workers only add."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.cache = path / _CACHE
        self.bulky = False
        """Set for a large output: its pages are reused, instead of filling the page cache."""
        previous = load_manifest(path).shards if (path / NAME).exists() else []
        self._published = {shard.file: shard for shard in previous}
        self._by_position: dict[str, list[str]] = {}
        for name in sorted(os.listdir(path)):
            match = _SHARD.fullmatch(name)
            if match and (name in self._published or is_sealed(path / name)):
                self._by_position.setdefault(match[1], []).append(name)

    def published(self, name: str) -> ShardEntry | None:
        """The manifest's entry for this shard, if its file is there at full length."""
        entry = self._published.get(name)
        with suppress(FileNotFoundError):
            if entry and (self.path / name).stat().st_size == entry.bytes:
                return entry
        return None

    def versions(self, name: str) -> list[str]:
        """Our files of the same split and number, whatever their fingerprints."""
        return self._by_position.get(name.rpartition("-")[0], [])

    def shows(self, file: Path) -> bool:
        """Whether another machine's new file is here. Listing a folder refreshes NFS's view."""
        return file.exists() or file.name in os.listdir(self.path)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.path).free

    def adopt(self, partial: Path, name: str) -> None:
        """Give a finished file its name, once its bytes are safe."""
        flush_to_disk(partial, self.bulky)
        partial.replace(self.path / name)

    def write(self, name: str, data: bytes) -> None:
        partial = partial_file(self.path)
        partial.write_bytes(data)
        self.adopt(partial, name)

    def commit(self, manifest: Manifest) -> bool:
        """Publish a dataset and remove the old one. False if it was the same, and is untouched."""
        data, file = manifest.to_bytes(), self.path / NAME
        changed = not file.exists() or file.read_bytes() != data
        if changed:
            self._flush_names()
            self.write(NAME, data)
            self._flush_names()
        self._published = {shard.file: shard for shard in manifest.shards}
        self.remove_unpublished()
        return changed

    def remove_unpublished(self, but: Collection[str] = ()) -> None:
        for names in self._by_position.values():
            for name in [name for name in names if name not in self._published and name not in but]:
                # Windows keeps a file that a reader has open. The next run will remove it.
                with suppress(FileNotFoundError, PermissionError):
                    (self.path / name).unlink()
                names.remove(name)

    def flush_partials(self) -> None:
        """Send what has been written so far to the disk, so that `adopt` has little to wait for."""
        for name in filter(_PARTIAL.fullmatch, os.listdir(self.path)):
            with suppress(FileNotFoundError):
                flush_to_disk(self.path / name, self.bulky)

    def remove_partials(self) -> None:
        for name in filter(_PARTIAL.fullmatch, os.listdir(self.path)):
            with suppress(OSError):  # on Windows, one that a dying worker still has open
                (self.path / name).unlink()

    def _flush_names(self) -> None:
        with suppress(PermissionError):  # Windows cannot open a folder; NTFS journals its names
            descriptor = os.open(self.path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            except OSError as error:
                if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some network mounts cannot
                    raise
            finally:
                os.close(descriptor)


@contextmanager
def hold_folder(path: Path) -> Iterator[OutputFolder]:
    """Lock a folder for one run. The system drops the lock with its process, so none goes stale."""
    if path.exists() and not path.is_dir():
        raise DatasetError(f"{path} is a file: -o takes a folder")
    is_new = not path.exists()
    path.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(path / _LOCK, timeout=0):
            folder = OutputFolder(path)
            folder.remove_partials()
            try:
                yield folder
            finally:
                folder.remove_partials()
                if is_new and set(os.listdir(path)) <= {_LOCK, _CACHE}:
                    shutil.rmtree(path, ignore_errors=True)  # a run that failed with no work done
    except filelock.Timeout:
        raise DatasetError(
            f"another convert is running in {path}: wait for it, or use another folder"
        ) from None
