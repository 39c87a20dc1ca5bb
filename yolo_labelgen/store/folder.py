"""The output folder while `convert` holds it: the lock, which files are ours, and the commit."""

from __future__ import annotations

import os
import re
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..manifest import GENERATOR, NAME, Manifest, ShardEntry, load_manifest
from ..problems.errors import DatasetError
from . import disk
from .seal import is_sealed

LOCK, CACHE, STAMPS, ORIGINS, SCRATCH = (
    f".{GENERATOR}.{name}" for name in ("lock", "cache", "stamps", "origins", "scratch")
)
_SHARD = re.compile(r"(\w+-\d{5,})-[0-9a-f]{16}\.h5")
_PARTIAL = re.compile(rf"\.{GENERATOR}\.[0-9a-f]{{16}}\.partial")
_COARSEST_CLOCK = 2  # FAT keeps times to this many seconds.


def shard_name(split: str, number: int, fingerprint: str) -> str:
    return f"{split}-{number:05d}-{fingerprint}.h5"


def partial_file(folder: Path) -> Path:
    """Return a name to write under. It is unique, as a cancelled worker may still be writing."""
    return folder / f".{GENERATOR}.{os.urandom(8).hex()}.partial"


class OutputFolder:
    """Made by `hold_folder`. Only its holder renames and removes files; workers only add them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.previous = load_manifest(path) if (path / NAME).exists() else None
        self._published = {s.file: s for s in self.previous.shards} if self.previous else {}
        self._stamps = set(self.read(STAMPS).splitlines())
        self._by_position: dict[str, list[str]] = {}
        for name in sorted(os.listdir(path)):
            match = _SHARD.fullmatch(name)
            if match and (name in self._published or is_sealed(path / name)):
                self._by_position.setdefault(match[1], []).append(name)

    def untouched(self, name: str) -> ShardEntry | None:
        """Return the manifest's entry for a shard that nothing has written to since the commit."""
        with suppress(FileNotFoundError):
            if name in self._published and self._stamp(self._published[name]) in self._stamps:
                return self._published[name]
        return None

    def versions(self, name: str) -> list[str]:
        """Return our files of the same split and number, whatever their fingerprints."""
        return self._by_position.get(name.rpartition("-")[0], [])

    def adopt(self, partial: Path, name: str) -> None:
        """Give a finished shard its name. It is dated back, so that any later write shows."""
        with suppress(OSError):
            os.utime(partial, (time.time() - _COARSEST_CLOCK,) * 2)
        disk.flush_file(partial)
        disk.replace(partial, self.path / name)

    def read(self, name: str) -> bytes:
        with suppress(FileNotFoundError):
            return (self.path / name).read_bytes()
        return b""

    def write(self, name: str, data: bytes, durable: bool = False) -> bool:
        """Replace a small file in one step, unless it holds this already. Tell whether it did not.

        The hidden files need not be `durable`, as each is checked when it is read.
        """
        if self.read(name) == data:
            return False
        partial = partial_file(self.path)
        partial.write_bytes(data)
        if durable:
            disk.flush_file(partial)
            disk.flush_names(self.path)
        disk.replace(partial, self.path / name)
        if durable:
            disk.flush_names(self.path)
        return True

    def commit(self, manifest: Manifest) -> bool:
        """Publish a dataset and remove the old one. Tell whether the manifest changed."""
        changed = self.write(NAME, manifest.to_bytes(), durable=True)
        self.write(STAMPS, b"\n".join(map(self._stamp, manifest.shards)))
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

    def remove_leftovers(self) -> None:
        shutil.rmtree(self.path / SCRATCH, ignore_errors=True)
        for name in filter(_PARTIAL.fullmatch, os.listdir(self.path)):
            with suppress(OSError):  # On Windows, a dying worker may still have it open.
                (self.path / name).unlink()

    def _stamp(self, shard: ShardEntry) -> bytes:
        return f"{shard.file} {shard.checksum} ".encode() + disk.stamp(
            (self.path / shard.file).stat()
        )


@contextmanager
def hold_folder(path: Path) -> Iterator[OutputFolder]:
    """Lock a folder for one run. A new folder is removed again if the run leaves nothing in it."""
    if path.exists() and not path.is_dir():
        raise DatasetError(f"{path} is a file: -o takes a folder")
    is_new, folder = not path.exists(), None
    path.mkdir(parents=True, exist_ok=True)
    try:
        with disk.try_lock(path / LOCK) as is_ours:
            if not is_ours:
                advice = "wait for it, or use another folder"
                raise DatasetError(f"another convert is running in {path}: {advice}")
            folder = OutputFolder(path)
            folder.remove_leftovers()
            try:
                yield folder
            finally:
                folder.remove_leftovers()
    finally:
        if folder and is_new and set(os.listdir(path)) <= {LOCK, CACHE}:
            shutil.rmtree(path, ignore_errors=True)
