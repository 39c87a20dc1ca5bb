"""The record of where each sample came from, which lies beside the shards.

It holds line numbers, which change when a comment is added. So it is no part of any fingerprint,
and a dataset opens without it.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import xxhash

from ..geometry import Ints
from ..manifest import Manifest
from ..problems.findings import Origin
from .folder import ORIGINS


class SampleProblems(NamedTuple):
    """K cases of one kind of problem. Samples and boxes are numbered through the whole dataset."""

    kind: str
    samples: Ints
    boxes: Ints  # It is -1 where the problem is not that of a stored box.
    places: Ints  # (K, 2)
    messages: list[str]  # It is empty if there were too many to word.


class Origins(NamedTuple):
    files: list[tuple[str, str]]  # Each is an `Origin`, with its path from the source's folder.
    digests: Ints  # (S,) holds hashes of the image files' contents,
    locations: Ints  # and this, hashes of their full paths.
    sample_places: Ints  # (S, 2) holds the number of a file, and a line.
    box_places: Ints  # (M, 2)
    problems: list[SampleProblems]

    def describe(self, place: Ints) -> tuple[str, int | str | None]:
        origin = Origin(*self.files[place[0]])
        return origin.file, origin.line(int(place[1]))

    def to_bytes(self, manifest: Manifest) -> bytes:
        body = msgspec.msgpack.encode(self, enc_hook=_pack_array)
        return _signature(body, manifest) + body


def read_origins(folder: Path, manifest: Manifest) -> Origins | None:
    """Read the record. One that is missing, damaged or that of other shards gives `None`."""
    with suppress(OSError):
        data = memoryview((folder / ORIGINS).read_bytes())
        if data[:8] == _signature(data[8:], manifest):
            *fields, problems = msgspec.msgpack.decode(data[8:], ext_hook=_unpack_array)
            return Origins._make([*fields, list(map(SampleProblems._make, problems))])
    return None


def _signature(body: bytes | memoryview, manifest: Manifest) -> bytes:
    shards = " ".join(shard.checksum for shard in manifest.shards)
    return xxhash.xxh3_64_digest(body, xxhash.xxh3_64_intdigest(shards.encode()))


_ARRAYS = [("<u8", ()), ("<i8", ()), ("<i4", (2,))]
"""These are the kinds of array in the record: hashes, numbers and places."""


def _pack_array(array: Any) -> msgspec.msgpack.Ext:
    code = 2 if array.ndim == 2 else int(array.dtype != np.uint64)
    return msgspec.msgpack.Ext(code, np.ascontiguousarray(array, _ARRAYS[code][0]).ravel().data)


def _unpack_array(code: int, data: memoryview) -> Any:
    return np.frombuffer(data, _ARRAYS[code][0]).reshape(-1, *_ARRAYS[code][1])
