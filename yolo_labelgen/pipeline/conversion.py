"""`convert`: prepare the samples, pack the shards that are not there yet, and commit."""

from __future__ import annotations

import os
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..checks.scan import cache_of
from ..manifest import NAME, Manifest, ShardEntry, find_folder
from ..problems.errors import DatasetError, UsageError
from ..problems.kinds import Severity
from ..problems.wording import format_bytes, plural
from ..settings.job import Job, Sources, make_job
from ..settings.specs import check_grids
from ..store.disk import free_bytes
from ..store.folder import CACHE, ORIGINS, SCRATCH, OutputFolder, hold_folder
from ..store.shard_reader import open_shard
from ..targets.encoder import Encoder
from ..workers.engine import Engine, Progress, no_progress, start_engine
from .pack import ImageChanged, PackResult, PackTask, flush_result, pack
from .plan import ShardPlan, encoder_of, plan_shards, task_for
from .prepare import Prepared, prepare, read_sources, scan_sources, scratch_space
from .provenance import record_origins
from .replacing import refuse_replacing
from .summary import Outcome, after_decoding, summarise

_JPEG_AT_BEST = 1 / 30  # This is a share of raw pixels. Photos at quality 95 take about an eighth.


@dataclass
class Conversion(Outcome):
    """What `convert` did. `problems` iterates over its repairs, warnings and skipped errors."""

    manifest: Path
    changed: bool  # It is false if the dataset was already there, and the manifest is untouched.
    shards: int
    shards_written: int
    images_decoded: int
    bytes: int
    seconds: float


def convert(
    source: Sources = None,
    output: str | os.PathLike[str] | None = None,
    *,
    config: str | os.PathLike[str] | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Conversion:
    """Convert the annotations of one source, or of a list of them, into the folder `output`.

    `options` are the command's, by the same names: `size=608`, `on_error="skip"`. `config` is a
    recipe file, which may hold the sources and the output too. Nothing is printed. This raises
    `UsageError` for a wrong option, `DataError` for a source with errors, `DatasetError` for an
    unusable folder, and `OSError` for a failing disk.
    """
    return run_conversion(make_job(source, options, output, config), progress)


def run_conversion(job: Job, progress: Progress) -> Conversion:
    began = time.perf_counter()
    check_grids(job.canvas.size, job.labels)
    if not job.output:
        raise UsageError("-o (--output) is missing: give the dataset's folder")
    with (
        hold_folder(find_folder(job.output).absolute()) as folder,
        start_engine(job.run.workers, job.run.scheduler, progress, [str(folder.path)]) as engine,
        scratch_space(folder.path / SCRATCH) as scratch,
    ):
        sources = read_sources(job, scratch, engine.workers)
        scan = scan_sources(sources, engine, folder.read(CACHE))
        folder.write(CACHE, cache_of(scan.info))
        prepared = prepare(job, sources, scan)
        refuse_replacing(prepared, folder)
        encoder = encoder_of(prepared)
        plans = plan_shards(prepared, encoder)
        results, written = _pack_missing(prepared, plans, folder, engine)
        reports = [result.report for result in results]
        prepared = after_decoding(prepared, plans, reports, engine)
        outcome = summarise(prepared, encoder, plans, reports)
        manifest = _manifest(prepared, encoder, outcome, plans, results)
        stored = np.concatenate([plan.kept(r) for plan, r in zip(plans, reports, strict=True)])
        origins = record_origins(prepared, stored).to_bytes(manifest)
        changed = folder.commit(manifest)
        folder.write(ORIGINS, origins)
    return Conversion(
        **vars(outcome),
        manifest=folder.path / NAME,
        changed=changed,
        shards=len(manifest.shards),
        shards_written=written,
        images_decoded=sum(result.decoded for result in results),
        bytes=sum(shard.bytes for shard in manifest.shards),
        seconds=time.perf_counter() - began,
    )


def _pack_missing(
    prepared: Prepared, plans: list[ShardPlan], folder: OutputFolder, engine: Engine
) -> tuple[list[PackResult], int]:
    """Return each plan's shard under its final name, and how many of them had to be written."""
    results, written = {}, 0
    for plan in plans:
        if entry := folder.untouched(plan.name):
            with suppress(DatasetError), open_shard(folder.path / plan.name) as shard:
                results[plan.name] = PackResult(
                    shard.report(), folder.path / plan.name, entry.checksum
                )
    missing = [plan for plan in plans if plan.name not in results]
    _check_room(prepared, plans, missing, folder)

    def task(plan: ShardPlan) -> PackTask:
        versions = tuple(folder.path / name for name in folder.versions(plan.name))
        return task_for(prepared, plan)._replace(target=folder.path / plan.name, versions=versions)

    errors = sum(prepared.table.findings.counts(Severity.ERROR).values())
    stage = f"Packing ({plural(errors, 'error')} so far)" if errors else "Packing"
    sizes = [len(plan.rows) for plan in missing]
    packing = engine.run(stage, pack, map(task, missing), sizes, flush_result)
    try:
        with closing(packing):
            for number, result in packing:
                target = folder.path / missing[number].name
                if result.file and result.file != target:
                    engine.expect_same_view(str(result.file), workers_see_it=True)
                    folder.adopt(result.file, target.name)
                    written += 1
                results[target.name] = result._replace(file=result.file and target)
    except ImageChanged:
        (folder.path / CACHE).unlink(missing_ok=True)  # It may have vouched for the changed file.
        raise
    return [results[plan.name] for plan in plans], written


def _check_room(
    prepared: Prepared, plans: list[ShardPlan], missing: list[ShardPlan], folder: OutputFolder
) -> None:
    count = sum(len(plan.rows) for plan in missing if plan.name not in folder.versions(plan.name))
    (width, height), is_raw = prepared.canvas.size, prepared.canvas.codec.is_raw
    needed = count * width * height * 3 * (1 if is_raw else _JPEG_AT_BEST)
    if needed > free_bytes(folder.path):
        folder.remove_unpublished(but={plan.name for plan in plans})
    if needed > (free := free_bytes(folder.path)):
        raise DatasetError(
            f"the new shards need at least {format_bytes(needed)} beside any old ones, and"
            f" {folder.path} has {format_bytes(free)} free: make room, or use "
            + ("--image-codec jpeg, which takes about an eighth" if is_raw else "a lower --quality")
        )


def _manifest(
    prepared: Prepared,
    encoder: Encoder,
    outcome: Outcome,
    plans: list[ShardPlan],
    results: list[PackResult],
) -> Manifest:
    job, shards, box_counts = prepared.job, [], np.diff(prepared.samples.box_offsets)
    for plan, result in zip(plans, results, strict=True):
        if result.file:
            rows, size = plan.kept(result.report), result.file.stat().st_size
            counts = len(rows), int(box_counts[rows].sum())
            shards.append(
                ShardEntry(plan.name, plan.attributes.split, *counts, size, result.checksum)
            )
    specs = job.shared, job.classes, job.canvas, encoder.settings, job.splits, job.codec, job.run
    settings = {name: value for spec in specs for name, value in spec.record().items()}
    return Manifest(
        images=outcome.images,
        boxes=outcome.boxes,
        classes=outcome.classes,
        labels=[grid.name for grid in encoder.grids],
        label_shapes=[grid.shape for grid in encoder.grids],
        channels=encoder.channels,
        settings=settings | {"exif": prepared.canvas.exif},
        splits=outcome.splits,
        repairs=outcome.repairs,
        skipped=outcome.skipped,
        shards=shards,
    )
