"""The work on one shard: decode, fit and encode its images, and write them."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import simplejpeg
import xxhash

from ..geometry import Fit, owners_of
from ..images.header import BadImage, Header
from ..images.render import render
from ..problems import DatasetError, LabelgenError
from ..store.folder import flush_to_disk, partial_file
from ..store.manifest import SlotCounts
from ..store.schema import Columns, Heading, ShardReport
from ..store.seal import checksum_if_whole
from ..store.shard_reader import ShardIndex, open_shard
from ..store.shard_writer import Contents, StoredImage, write_shard
from ..targets.encoder import Encoder
from .crew import Crew
from .survey import Records

_POOR_IOU = 0.2


class ImageChanged(LabelgenError):
    """An image is no longer what the survey saw."""


class ShardJob(NamedTuple):
    heading: Heading
    columns: Columns
    files: list[str]
    records: Records


class Order(NamedTuple):
    job: ShardJob
    target: Path  # the shard's final name, which only the coordinator gives it
    versions: list[Path]  # earlier shards at the same position
    flush: bool  # the coordinator is another machine, and cannot flush our writes


class Packed(NamedTuple):
    report: ShardReport
    file: Path | None  # `None` if no image would decode
    checksum: str = ""
    decoded: int = 0


class _Stored(NamedTuple):
    file: Path
    layout: ShardIndex
    row: int


def pack(order: Order, crew: Crew) -> Packed:
    job = order.job
    if order.target in order.versions and (checksum := checksum_if_whole(order.target)):
        crew.did(len(job.files))
        with open_shard(order.target) as finished:
            return Packed(finished.report(), order.target, checksum)

    stored = _stored_pixels(job.columns, order.versions)
    skipped: dict[int, str] = {}
    try:
        images = _images(job, stored, crew, skipped)
        report, file, checksum = _write(job, images, skipped, order.target.parent)
        if file and order.flush:
            flush_to_disk(file)
    except OSError as error:
        if error.errno:
            error.filename = error.filename or str(order.target)
        raise
    return Packed(report, file, checksum, len(job.files) - len(stored) - len(skipped))


def _write(
    job: ShardJob, images: Iterator[StoredImage], skipped: dict[int, str], folder: Path
) -> tuple[ShardReport, Path | None, str]:
    """Write the shard as if no more images will fail; if some do, copy the rest into another."""
    if job.heading.settings["image_codec"] == "jpeg":
        images = iter(list(images))  # these are held in memory anyway, so learn of failures now
    contents, expected = _encode(job, skipped), len(skipped)
    if expected == len(job.files):
        return contents.report, None, ""
    file = partial_file(folder)
    checksum, start = write_shard(file, contents, images)
    if len(skipped) == expected:
        return contents.report, file, checksum
    width, height = job.heading.settings["size"]
    with open(file, "rb") as stream:
        stream.seek(start)
        good = (stream.read(width * height * 3) for _ in range(len(job.files) - len(skipped)))
        result = _write(job, good, skipped, folder)
    with suppress(PermissionError):  # on Windows, while the coordinator flushes it
        file.unlink()
    return result


def rehearse(job: ShardJob, crew: Crew) -> ShardReport:
    """What `pack` would report, with nothing written."""
    skipped: dict[int, str] = {}
    for _ in _images(job, {}, crew, skipped):
        pass
    return _encode(job, skipped).report


def _stored_pixels(columns: Columns, versions: list[Path]) -> dict[int, _Stored]:
    """The images that an earlier, undamaged shard already holds, by their row in this one."""
    found: dict[int, _Stored] = {}
    for file in versions:
        with suppress(DatasetError, FileNotFoundError), open_shard(file) as shard:
            held = {key: row for row, key in enumerate(shard.read("image_keys").tolist())}
            keys = enumerate(columns.image_keys.tolist())
            wanted = {row: held[key] for row, key in keys if key in held and row not in found}
            if wanted and checksum_if_whole(file):
                index = shard.index()
                found |= {row: _Stored(file, index, there) for row, there in wanted.items()}
    return found


def _images(
    job: ShardJob, stored: dict[int, _Stored], crew: Crew, skipped: dict[int, str]
) -> Iterator[StoredImage]:
    """The images in order, as a shard holds them. Those that fail go into `skipped` instead."""
    settings, fits = job.heading.settings, job.columns.fits.tolist()
    records = job.records[["digest", "width", "height", "orientation"]].tolist()

    def load(row: int) -> StoredImage | BadImage:
        if row in stored:
            with io.FileIO(stored[row].file) as stream:
                return stored[row].layout.stored_image(stream, stored[row].row)
        digest, width, height, orientation = records[row]
        header = Header(width, height, orientation if settings["exif"] == "apply" else 1)
        data = _read_unchanged(job.files[row], digest)
        try:
            pixels = render(data, header, Fit(*fits[row]), settings["size"], settings["pad"])
        except BadImage as fault:
            return fault.with_traceback(None)
        if settings["image_codec"] == "jpeg":
            return bytes(
                simplejpeg.encode_jpeg(pixels, settings["quality"], colorsubsampling="420")
            )
        return pixels

    for row, image in enumerate(crew.map(load, range(len(job.files)))):
        if isinstance(image, BadImage):
            skipped[row] = str(image)
        else:
            yield image


def _read_unchanged(file: str, digest: int) -> bytes:
    with suppress(FileNotFoundError), io.FileIO(file) as stream:
        data = stream.readall()
        if xxhash.xxh3_64_intdigest(data) == digest:
            return data
    raise ImageChanged(f"{file} changed or went out of sight during the run: run it again")


def _encode(job: ShardJob, skipped: dict[int, str]) -> Contents:
    encoder = Encoder.from_record(len(job.heading.classes), job.heading.settings)
    columns = job.columns.without(skipped)
    owners = owners_of(columns.box_offsets)
    some = slice(None if encoder.grids else 0)  # the scheme `none` gives out no slots
    labels, taken = encoder.encode_sparse(
        columns.boxes[some], columns.classes[some], owners[some], len(columns.paths)
    )
    in_grid = np.zeros((len(encoder.grids), len(owners)), bool)
    in_grid[encoder.grids_of(taken), taken.boxes] = True
    poorly = sum(fit < _POOR_IOU for fit in taken.moved.values())
    slots = SlotCounts(in_grid.sum(axis=1).tolist(), len(taken.moved), poorly, len(taken.lost))
    rows = np.delete(np.arange(len(job.files)), list(skipped))
    report = ShardReport(dict(skipped), slots, rows[owners[taken.lost]].tolist())
    return Contents(job.heading, columns, report, encoder.grids, labels)
