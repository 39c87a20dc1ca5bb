"""The seal: a line after the end of a shard's HDF5 data that holds the checksum of that data.

It marks a file as finished and as ours, and lets a shard that no manifest lists yet be checked
before a later run builds on it. HDF5 readers never look past the end that the file records.
"""

import os
from pathlib import Path
from typing import BinaryIO

import xxhash

from .manifest import GENERATOR

_MARK = f"\n{GENERATOR} ".encode()
_LENGTH = len(_MARK) + 33


def _seal_for(stream: BinaryIO, length: int) -> tuple[bytes, str]:
    """The seal of a file's first `length` bytes, and the checksum of those bytes, sealed."""
    hasher, buffer = xxhash.xxh3_128(), memoryview(bytearray(1 << 20))
    stream.seek(0)
    while length > 0 and (count := stream.readinto(buffer[:length])):  # type: ignore[attr-defined]
        hasher.update(buffer[:count])
        length -= count
    seal = _MARK + hasher.hexdigest().encode() + b"\n"
    hasher.update(seal)
    return seal, f"xxh128:{hasher.hexdigest()}"


def seal(file: Path) -> str:
    """Seal a finished file, and return its checksum."""
    with open(file, "r+b") as stream:
        line, checksum = _seal_for(stream, stream.seek(0, os.SEEK_END))
        stream.write(line)
    return checksum


def checksum_if_whole(file: Path) -> str | None:
    """The checksum of a file whose bytes are as they were sealed, else `None`."""
    with open(file, "rb") as stream:
        line, checksum = _seal_for(stream, stream.seek(0, os.SEEK_END) - _LENGTH)
        return checksum if stream.read() == line else None


def is_sealed(file: Path) -> bool:
    with open(file, "rb") as stream:
        stream.seek(max(stream.seek(0, os.SEEK_END) - _LENGTH, 0))
        return stream.read().startswith(_MARK)
