"""The seal: a line after the end of a shard's HDF5 data that holds the checksum of that data.

It marks a file as finished and as ours, and lets a shard that no manifest lists yet be checked
before a later run builds on it. HDF5 readers never look past the end that the file records.
"""

import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import xxhash

from .manifest import GENERATOR

_MARK = f"\n{GENERATOR} ".encode()
_LENGTH = len(_MARK) + 33


def _seal(hasher: xxhash.xxh3_128) -> tuple[bytes, str]:
    """The seal of the bytes hashed so far, and the checksum of those bytes with their seal."""
    seal = _MARK + hasher.hexdigest().encode() + b"\n"
    hasher.update(seal)
    return seal, f"xxh128:{hasher.hexdigest()}"


def write_sealed(file: Path, pieces: Iterable[Any]) -> str:
    """Write a new file from buffers, and return its checksum."""
    hasher = xxhash.xxh3_128()
    with open(file, "xb") as stream:
        for piece in pieces:
            hasher.update(piece)
            stream.write(piece)
        seal, checksum = _seal(hasher)
        stream.write(seal)
    return checksum


def checksum_if_whole(file: Path) -> str | None:
    """The checksum of a file whose bytes are as they were sealed, else `None`."""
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
