"""The work on one shard: render its samples, encode their labels, and write them."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from ..checks.scan import ImageInfo
from ..geometry import Fit, Ints
from ..images.canvas import Canvas
from ..images.codec import StoredImage
from ..images.header import BadImage, Header
from ..images.libraries import opencv_settings, reuse_memory
from ..problems.errors import DatasetError, LabelgenError
from ..store.disk import flush_file
from ..store.folder import partial_file
from ..store.schema import ShardAttributes, ShardColumns, ShardReport
from ..store.seal import checksum_if_whole
from ..store.shard_reader import ShardIndex, open_shard
from ..store.shard_writer import Contents, encode_contents, shard_writer
from ..text import read_bytes
from ..workers.threads import ImageThreads


class ImageChanged(LabelgenError):
    """An image is no longer what the scan saw."""


class PackTask(NamedTuple):
    """One shard's samples. `files`, `info` and `windows` have a row for each."""

    attributes: ShardAttributes
    columns: ShardColumns
    files: list[str]
    info: ImageInfo
    windows: Ints
    target: Path = Path()  # This is the shard's final name, which only the coordinator gives it.
    versions: tuple[Path, ...] = ()  # These are earlier shards at the same position.


class PackResult(NamedTuple):
    report: ShardReport
    file: Path | None  # It is `None` if no image would decode.
    checksum: str = ""
    decoded: int = 0


class _Loaded(NamedTuple):
    """The samples of one image file."""

    rows: range
    images: Iterable[StoredImage]
    was_decoded: bool = False
    warning: str = ""
    fault: str = ""


class _Notes(NamedTuple):
    skipped: dict[int, str]
    warnings: dict[int, str]
    decoded: int


def pack(task: PackTask, threads: ImageThreads) -> PackResult:
    """Write a shard under a temporary name, unless an interrupted run has finished it already."""
    if task.target in task.versions and (checksum := checksum_if_whole(task.target)):
        threads.advance(len(task.files))
        with open_shard(task.target) as finished:
            return PackResult(finished.report(), task.target, checksum)
    try:
        is_raw = task.attributes.settings["image_codec"] == "raw"
        return _pack_raw(task, threads) if is_raw else _pack_jpegs(task, threads)
    except OSError as error:
        if error.errno:
            error.filename = error.filename or str(task.target)
        raise


def dry_run(task: PackTask, threads: ImageThreads) -> ShardReport:
    """Return what `pack` would report, and write nothing."""
    notes = _load_all(task, threads, lambda image: None)
    return encode_contents(task.attributes, task.columns, *notes[:2], compress=False).report


def flush_result(result: PackResult) -> None:
    if result.file:
        flush_file(result.file)


def _pack_raw(task: PackTask, threads: ImageThreads) -> PackResult:
    """Pixels are written as they come, behind a head that assumes that every image is sound.

    If one is not, the head is wrong, and the good pixels are copied behind a new one.
    """
    draft, contents = partial_file(task.target.parent), encode_contents(*task[:2], {}, {})
    with shard_writer(draft, contents) as writer:
        notes = _load_all(task, threads, writer.add)
        if not (notes.skipped or notes.warnings):
            return PackResult(contents.report, draft, writer.finish(), notes.decoded)

    contents, (width, height) = encode_contents(*task[:2], *notes[:2]), contents.encoder.size
    with open(draft, "rb") as stream:
        stream.seek(writer.images_start)
        good = (stream.read(width * height * 3) for _ in contents.columns.paths)
        result = _write(task, contents, good, None, notes)
    draft.unlink()
    return result


def _pack_jpegs(task: PackTask, threads: ImageThreads) -> PackResult:
    """JPEGs are small, and the head holds their lengths, so all are made first."""
    jpegs: list[StoredImage] = []
    notes = _load_all(task, threads, jpegs.append)
    return _write(task, encode_contents(*task[:2], *notes[:2]), jpegs, list(map(len, jpegs)), notes)


def _write(
    task: PackTask,
    contents: Contents,
    images: Iterable[StoredImage],
    jpeg_lengths: list[int] | None,
    notes: _Notes,
) -> PackResult:
    if not contents.columns.paths:
        return PackResult(contents.report, None)
    file = partial_file(task.target.parent)
    with shard_writer(file, contents, jpeg_lengths) as writer:
        for image in images:
            writer.add(image)
        return PackResult(contents.report, file, writer.finish(), notes.decoded)


def _load_all(task: PackTask, threads: ImageThreads, add: Callable[[StoredImage], None]) -> _Notes:
    """Give `add` each sample's image in order, and return what was wrong with any."""
    canvas, stored = Canvas.from_record(task.attributes.settings), _stored_pixels(task)
    files, fits = task.files, [Fit(*row) for row in task.columns.fits.tolist()]
    headers = task.info[["digest", "width", "height", "orientation"]].tolist()
    starts = [row for row in range(len(files)) if not row or files[row] != files[row - 1]]
    runs = [range(*bounds) for bounds in pairwise([*starts, len(files)])]

    def load(number: int) -> _Loaded:
        rows = runs[number]
        if all(row in stored for row in rows):
            images: Iterator[StoredImage] = (stored[row].read() for row in rows)
            return _Loaded(rows, images, warning=stored[rows[0]].warning)
        (digest, *header), part = headers[rows[0]], slice(rows.start, rows.stop)
        data = _read_unchanged(files[rows[0]], digest)
        try:
            pixels, warning = canvas.render(data, Header(*header), task.windows[part], fits[part])
        except BadImage as fault:
            return _Loaded(rows, (), fault=str(fault))
        images = map(canvas.codec.encode, pixels)
        return _Loaded(rows, list(images) if len(rows) == 1 else images, True, warning)

    skipped, warnings, decoded = dict[int, str](), dict[int, str](), 0
    reuse_memory()
    with opencv_settings:
        for loaded in threads.map(load, range(len(runs))):
            for image in loaded.images:
                add(image)
                threads.advance(1)
            if loaded.fault:
                skipped |= dict.fromkeys(loaded.rows, loaded.fault)
                threads.advance(len(loaded.rows))
            if loaded.warning:
                warnings |= dict.fromkeys(loaded.rows, loaded.warning)
            decoded += loaded.was_decoded
    return _Notes(skipped, warnings, decoded)


def _read_unchanged(file: str, digest: int) -> bytes:
    with suppress(FileNotFoundError):
        data = read_bytes(file)
        if xxhash.xxh3_64_intdigest(data) == digest:
            return data
    raise ImageChanged(f"{file} changed or went out of sight during the run: run it again")


class _Stored(NamedTuple):
    file: Path
    layout: ShardIndex
    row: int
    warning: str

    def read(self) -> StoredImage:
        with io.FileIO(self.file) as stream:
            return self.layout.stored_image(stream, self.row)


def _stored_pixels(task: PackTask) -> dict[int, _Stored]:
    """Find the samples whose pixels an earlier, undamaged shard already holds."""
    found: dict[int, _Stored] = {}
    for file in task.versions:
        with suppress(DatasetError, FileNotFoundError), open_shard(file) as shard:
            held = {key: row for row, key in enumerate(shard.read("image_keys").tolist())}
            keys = enumerate(task.columns.image_keys.tolist())
            wanted = {row: held[key] for row, key in keys if key in held and row not in found}
            if wanted and checksum_if_whole(file):
                index, report = shard.index(), shard.report()
                planned = np.delete(
                    np.arange(len(index.box_offsets) + len(report.skipped)), [*report.skipped]
                )
                for row, there in wanted.items():
                    found[row] = _Stored(
                        file, index, there, report.warnings.get(planned[there], "")
                    )
    return found
