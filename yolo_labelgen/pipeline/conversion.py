"""`convert`: check the source, pack the shards that are not there yet, and commit."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..problems import DatasetError, Severity, UsageError, format_bytes, plural
from ..settings import Settings
from ..store.folder import OutputFolder, hold_folder
from ..store.manifest import NAME, Manifest, ShardEntry, find_folder
from ..store.shard_reader import open_shard
from ..targets.encoder import Encoder
from .checked import Checked, check_source, start_engine
from .cluster import unseen
from .engine import Engine, Progress, no_progress
from .outcome import Outcome, conclude, flag_reports
from .pack import ImageChanged, Order, Packed, pack
from .plan import ShardPlan, job_for, plan_shards
from .survey import Survey, new_cache, read_cache, survey

_BULKY_BYTES = 10**9
_JPEG_AT_BEST = 1 / 30  # of raw pixels; photos at quality 95 take about an eighth


@dataclass
class Conversion(Outcome):
    """What `convert` did. `problems` iterates over its repairs, warnings and skipped errors."""

    manifest: Path
    changed: bool  # false if the dataset was already there, and the manifest is untouched
    shards: int
    shards_written: int
    images_decoded: int
    bytes: int
    seconds: float


def convert(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    progress: Progress = no_progress,
    **options: Any,
) -> Conversion:
    """Convert the annotations at `source` into a dataset in the folder `output`.

    `options` are the command's, by the same names: `size=608`, `on_error="skip"`. Nothing is
    printed. Raises `UsageError` for a wrong option, `DataError` for a source with errors,
    `DatasetError` for an unusable folder, and `OSError` for a failing disk.
    """
    began, settings = time.perf_counter(), Settings.parse(**options)
    settings.check_grids()
    if not os.fspath(output):
        raise UsageError("-o is empty: give the dataset's folder")
    with (
        hold_folder(find_folder(output).absolute()) as folder,
        start_engine(settings, progress, [str(folder.path)]) as engine,
    ):
        checked = check_source(source, settings, lambda files: _survey(files, engine, folder))
        encoder = Encoder.from_record(len(checked.class_names), settings.recorded())
        plans = plan_shards(checked, encoder)
        packed, written = _pack_missing(checked, plans, folder, engine)
        reports = [shard.report for shard in packed]
        flag_reports(checked, plans, reports, engine)
        outcome = conclude(checked, encoder, plans, reports)
        manifest = _manifest(checked, encoder, outcome, plans, packed)
        changed = folder.commit(manifest)
    return Conversion(
        **vars(outcome),
        manifest=folder.path / NAME,
        changed=changed,
        shards=len(manifest.shards),
        shards_written=written,
        images_decoded=sum(shard.decoded for shard in packed),
        bytes=sum(shard.bytes for shard in manifest.shards),
        seconds=time.perf_counter() - began,
    )


def _survey(files: Sequence[str], engine: Engine, folder: OutputFolder) -> Survey:
    cache = read_cache(folder.cache)
    found = survey(files, engine, cache)
    if data := new_cache(found.records, cache):
        folder.write(folder.cache.name, data)
    return found


def _pack_missing(
    checked: Checked, plans: list[ShardPlan], folder: OutputFolder, engine: Engine
) -> tuple[list[Packed], int]:
    """Each plan's shard, under its final name, and how many of them had to be written."""
    packed, written = {}, []
    for plan in plans:
        if entry := folder.published(plan.name):
            with suppress(DatasetError), open_shard(folder.path / plan.name) as shard:
                packed[plan.name] = Packed(shard.report(), folder.path / plan.name, entry.checksum)
    missing = [plan for plan in plans if plan.name not in packed]
    _check_room(checked.settings, plans, missing, folder)

    def order(plan: ShardPlan) -> Order:
        versions = [folder.path / name for name in folder.versions(plan.name)]
        return Order(job_for(checked, plan), folder.path / plan.name, versions, engine.remote)

    def finished(number: int, shard: Packed) -> None:
        target = folder.path / missing[number].name
        if shard.file and shard.file != target:
            if engine.remote and not folder.shows(shard.file):
                raise unseen(str(folder.path))
            folder.adopt(shard.file, target.name)
            written.append(target)
        packed[target.name] = shard._replace(file=shard.file and target)

    errors = sum(checked.table.findings.counts(Severity.ERROR).values())
    stage = f"Packing ({plural(errors, 'error')} so far)" if errors else "Packing"
    try:
        sizes = [len(plan.rows) for plan in missing]
        meanwhile = (lambda: None) if engine.remote else folder.flush_partials
        engine.run(stage, pack, map(order, missing), sizes, finished, meanwhile)
    except ImageChanged:
        folder.cache.unlink(missing_ok=True)  # it may have vouched for a file that did change
        raise
    return [packed[plan.name] for plan in plans], len(written)


def _check_room(
    settings: Settings, plans: list[ShardPlan], missing: list[ShardPlan], folder: OutputFolder
) -> None:
    images = sum(len(plan.rows) for plan in missing if plan.name not in folder.versions(plan.name))
    raw = settings.image_codec == "raw"
    needed = images * settings.size[0] * settings.size[1] * 3 * (1 if raw else _JPEG_AT_BEST)
    folder.bulky = needed > _BULKY_BYTES
    if needed > folder.free_bytes():
        folder.remove_unpublished(but={plan.name for plan in plans})
    if needed > (free := folder.free_bytes()):
        raise DatasetError(
            f"the new shards need at least {format_bytes(needed)} beside any old ones, and"
            f" {folder.path} has {format_bytes(free)} free: make room, or use "
            + ("--image-codec jpeg, which takes about an eighth" if raw else "a lower --quality")
        )


def _manifest(
    checked: Checked,
    encoder: Encoder,
    outcome: Outcome,
    plans: list[ShardPlan],
    packed: list[Packed],
) -> Manifest:
    shards = []
    for plan, shard in zip(plans, packed, strict=True):
        if shard.file:
            rows, size = plan.kept(shard.report), shard.file.stat().st_size
            counts = len(rows), len(checked.classes_of(rows))
            shards.append(ShardEntry(plan.name, plan.heading.split, *counts, size, shard.checksum))
    return Manifest(
        images=outcome.images,
        boxes=outcome.boxes,
        classes=outcome.classes,
        labels=[grid.name for grid in encoder.grids],
        label_shapes=[grid.shape for grid in encoder.grids],
        channels=encoder.channels,
        settings=checked.settings.recorded(),
        splits=outcome.splits,
        repairs=outcome.repairs,
        skipped=outcome.skipped,
        shards=shards,
    )
