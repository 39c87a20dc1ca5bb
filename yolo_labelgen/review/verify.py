"""`verify`: is every shard whole, and does it hold what the manifest says?"""

import io
import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from isal import isal_zlib

from ..manifest import NAME, Manifest, ShardEntry
from ..problems.errors import DatasetError
from ..store.chunks import encode_blocks
from ..store.schema import ShardColumns
from ..store.seal import checksum_if_whole
from ..store.shard_reader import OpenShard, open_shard
from ..targets.encoder import Encoder
from ..workers.threads import map_ahead


class Damage(NamedTuple):
    file: str
    message: str


def verify(
    folder: Path, manifest: Manifest, threads: int, advance: Callable[[int], object]
) -> list[Damage]:
    encoder = Encoder.from_record(len(manifest.classes), manifest.settings)
    damage, per_class = [], {split: np.zeros(encoder.num_classes, int) for split in manifest.splits}

    def look(entry: ShardEntry) -> ShardColumns | str:
        try:
            return _verify_shard(folder / entry.file, entry, manifest, encoder)
        except DatasetError as error:
            return str(error)

    with closing(map_ahead(look, manifest.shards, threads)) as results:
        for entry, found in zip(manifest.shards, results, strict=True):
            if isinstance(found, str):
                damage.append(Damage(entry.file, found))
            elif entry.split in per_class:
                per_class[entry.split] += np.bincount(found.classes, minlength=encoder.num_classes)
            advance(entry.images)

    counted = None if damage else {split: ids.tolist() for split, ids in per_class.items()}
    if not _counts_agree(manifest, counted):
        damage.append(Damage(NAME, "has counts that its shards do not have"))
    return damage


def _counts_agree(manifest: Manifest, boxes_per_class: dict[str, list[int]] | None) -> bool:
    def totals(entries: Any) -> tuple[int, int]:
        return sum(entry.images for entry in entries), sum(entry.boxes for entry in entries)

    for split, counts in manifest.splits.items():
        if totals([counts]) != totals(manifest.shards_of(split)):
            return False
        if boxes_per_class and counts.boxes_per_class != boxes_per_class[split]:
            return False
    return totals([manifest]) == totals(manifest.shards) == totals(manifest.splits.values())


def _verify_shard(
    file: Path, entry: ShardEntry, manifest: Manifest, encoder: Encoder
) -> ShardColumns:
    if not file.is_file():
        raise DatasetError("is missing")
    if (size := os.path.getsize(file)) != entry.bytes:
        raise DatasetError(f"has {size:,} bytes, not {entry.bytes:,}")
    if checksum_if_whole(file) != entry.checksum:
        raise DatasetError("does not match its checksum")
    with open_shard(file) as shard:
        own = shard.attributes()
        expected = {name: manifest.settings.get(name) for name in own.settings}
        stated = own.split, own.classes, own.labels, own.settings
        if stated != (entry.split, manifest.classes, manifest.labels, expected):
            raise DatasetError("has other classes, settings or another split than the manifest")
        _check_shapes(shard, entry, manifest, encoder)
        columns = shard.columns()
        offsets = columns.box_offsets
        if offsets[0] != 0 or offsets[-1] != entry.boxes or (np.diff(offsets) < 0).any():
            raise DatasetError("has box_offsets that do not divide its boxes")
        _check_labels(file, shard, columns, encoder)
    return columns


def _check_shapes(
    shard: OpenShard, entry: ShardEntry, manifest: Manifest, encoder: Encoder
) -> None:
    n, m = entry.images, entry.boxes
    expected: dict[str, tuple[tuple[int, ...], str]] = {
        "paths": ((n,), "|S"),
        "source_sizes": ((n, 2), "<i4"),
        "fits": ((n, 4), "<f8"),
        "image_keys": ((n,), "<u8"),
        "box_offsets": ((n + 1,), "<i8"),
        "boxes": ((m, 4), "<f4"),
        "classes": ((m,), "<i4"),
        **{grid.name: ((n, *grid.shape), "<f4") for grid in encoder.grids},
    }
    if manifest.settings["image_codec"] == "raw":
        expected["images"] = ((n, *encoder.size[::-1], 3), "|u1")
    else:
        expected["jpeg_offsets"] = ((n + 1,), "<i8")
        expected["jpeg"] = ((int(shard.read("jpeg_offsets", -1)),), "|u1")
    found = shard.shapes()
    for name, (shape, code) in expected.items():
        if name not in found or found[name][0] != shape or not found[name][1].str.startswith(code):
            raise DatasetError(f"has no `{name}` of shape {shape} and type {code}")


def _check_labels(file: Path, shard: OpenShard, columns: ShardColumns, encoder: Encoder) -> None:
    """Compare chunk by chunk, as inflating the empty rows too would take twenty times as long."""
    stored = {grid.name: shard.chunks(grid.name) for grid in encoder.grids}
    chunks = (chunk for block in encode_blocks(encoder, columns) for chunk in block.chunks)
    with io.FileIO(file) as stream:
        for name, origin, values in chunks:
            start, length = stored[name].pop(origin, (0, 0))
            stream.seek(start)
            if not length or isal_zlib.decompress(stream.read(length)) != values.tobytes():
                raise DatasetError(
                    f"has a `{name}` that is not what image {origin[0]}'s boxes encode to"
                )
    for name, surplus in stored.items():
        if surplus:
            raise DatasetError(f"has values in `{name}` that no box encodes to")
