"""The seal: a line after the end of a shard's HDF5 data that holds the checksum of that data.

It marks a file as finished and as ours, and lets a shard that no manifest lists yet be checked
before a later run builds on it. HDF5 readers never look past the end that the file records.
"""

import io
import os
from pathlib import Path
from typing import Any

import xxhash

from ..manifest import GENERATOR
from .stream import Stream

_MARK = f"\n{GENERATOR} ".encode()
_LENGTH = len(_MARK) + 33


def _seal(hasher: xxhash.xxh3_128) -> tuple[bytes, str]:
    """Return the seal of the bytes hashed so far, and the checksum of them with their seal."""
    seal = _MARK + hasher.hexdigest().encode() + b"\n"
    hasher.update(seal)
    return seal, f"xxh128:{hasher.hexdigest()}"


class SealedFile:
    """A new file that is hashed as it is written."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._hasher = stream, xxhash.xxh3_128()

    def write(self, piece: Any) -> None:
        self._hasher.update(piece)
        self._stream.write(piece)

    def seal(self) -> str:
        """End the file, and return its checksum."""
        seal, checksum = _seal(self._hasher)
        self._stream.write(seal)
        return checksum


def checksum_if_whole(file: Path) -> str | None:
    """Return a file's checksum if its bytes are as they were sealed, and otherwise `None`."""
    hasher, buffer = xxhash.xxh3_128(), memoryview(bytearray(1 << 19))
    with io.FileIO(file) as stream:
        left = os.fstat(stream.fileno()).st_size - _LENGTH
        while left > 0 and (count := stream.readinto(buffer[:left])):
            hasher.update(buffer[:count])
            left -= count
        seal, checksum = _seal(hasher)
        return checksum if stream.readall() == seal else None


def is_sealed(file: Path) -> bool:
    with open(file, "rb") as stream:
        stream.seek(max(stream.seek(0, os.SEEK_END) - _LENGTH, 0))
        return stream.read().startswith(_MARK)
