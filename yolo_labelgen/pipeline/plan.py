"""Decides which samples go into which shard, and gives each shard its fingerprint."""

from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np
import xxhash

from .. import __version__
from ..compose.splits import split_order
from ..geometry import Ints
from ..images.canvas import Canvas
from ..manifest import FORMAT_VERSION
from ..store.folder import shard_name
from ..store.schema import ShardAttributes, ShardColumns, ShardReport
from ..table import Status, group_rows
from ..targets.encoder import Encoder
from .pack import PackTask
from .prepare import Prepared


class ShardPlan(NamedTuple):
    name: str  # It is that of the shard's file.
    attributes: ShardAttributes
    rows: Ints  # These are its samples.

    def kept(self, report: ShardReport) -> Ints:
        return np.delete(self.rows, list(report.skipped))


def encoder_of(prepared: Prepared) -> Encoder:
    job = prepared.job
    return Encoder(len(prepared.table.class_names), job.canvas.size, **job.labels.record())


def shard_settings(canvas: Canvas, encoder: Encoder) -> dict[str, Any]:
    tiling = {"tile": canvas.tile, "overlap": canvas.overlap} if canvas.tile else {}
    return canvas.pixel_recipe() | tiling | encoder.settings.record()


def plan_shards(prepared: Prepared, encoder: Encoder) -> list[ShardPlan]:
    """Rejected images count towards a shard's size, so that correcting one moves no other.

    An image's tiles all go where its first one does, so that it is decoded once.
    """
    images, samples, names = prepared.table.images, prepared.samples, prepared.table.class_names
    settings, labels = shard_settings(prepared.canvas, encoder), [g.name for g in encoder.grids]
    common = _hash([__version__, FORMAT_VERSION, names, settings])
    counts_towards = np.isin(images.status, (Status.KEPT, Status.REJECTED))
    counted = np.flatnonzero(samples.is_chosen & counts_towards[samples.image])
    by_split, is_kept, plans = group_rows(images.splits[samples.image[counted]]), images.kept, []
    for split in sorted(by_split, key=split_order(prepared.job).index):
        members = counted[by_split[split]]
        image = samples.image[members]
        numbers, starts = np.unique(image.searchsorted(image) // prepared.job.run.shard_size, True)
        for number, rows in zip(numbers.tolist(), np.split(members, starts[1:]), strict=True):
            if len(rows := rows[is_kept[samples.image[rows]]]):
                columns = columns_of(prepared, rows)
                arrays = [xxhash.xxh3_128_hexdigest(array.tobytes()) for array in columns[1:]]
                mark = _hash([common, split, columns.paths, arrays])
                attributes = ShardAttributes(FORMAT_VERSION, mark, split, names, labels, settings)
                plans.append(ShardPlan(shard_name(split, number, mark), attributes, rows))
    return plans


def columns_of(prepared: Prepared, rows: Ints) -> ShardColumns:
    table, samples = prepared.table, prepared.samples
    image, (boxes, offsets) = samples.image[rows], samples.boxes_of(rows)
    return ShardColumns(
        table.images.paths[image].tolist(),
        table.images.sizes[image],
        prepared.canvas.fits(samples.windows[rows]),
        _image_keys(prepared, rows),
        offsets,
        samples.boxes[boxes],
        table.boxes.classes[samples.box_rows[boxes]],
    )


def _image_keys(prepared: Prepared, rows: Ints) -> Ints:
    """Hash what decides a sample's pixels: its file, its window, the options and the release."""
    images, samples = prepared.table.images, prepared.samples
    image = samples.image[rows]
    recipes = (replace(prepared.canvas, exif=exif).pixel_recipe() for exif in ("ignore", "apply"))
    hashes = np.array([int(_hash([__version__, recipe]), 16) for recipe in recipes], np.uint64)
    keys: Ints = images.info["digest"][image] ^ hashes[images.applies_exif[image].astype(int)]
    sides = samples.windows[rows, 2:] - samples.windows[rows, :2]
    is_tile = (sides != images.sizes[image]).any(axis=1)
    keys[is_tile] ^= samples.window_keys(rows[is_tile])
    return keys


def task_for(prepared: Prepared, plan: ShardPlan) -> PackTask:
    images, image = prepared.table.images, prepared.samples.image[plan.rows]
    info = images.info[image]
    info["orientation"][~images.applies_exif[image]] = 1
    return PackTask(
        plan.attributes,
        columns_of(prepared, plan.rows),
        images.files[image].tolist(),
        info,
        prepared.samples.windows[plan.rows],
    )


def _hash(value: object) -> str:
    return xxhash.xxh3_64_hexdigest(msgspec.json.encode(value))
