"""What is worth saying about a finished dataset: gaps in its splits, and how its labels fit."""

from collections.abc import Iterator

import numpy as np

from ..geometry import Ints
from ..manifest import SplitCounts
from ..problems.findings import Finding, remark
from ..problems.wording import excerpt, format_size, plural, some_of
from ..settings.parsers import MAX_SIDE
from ..targets.anchors import measure_fit
from ..targets.encoder import Encoder
from .prepare import Prepared

_POOR_MEAN_IOU = 0.5
_SAMPLE_BOXES = 4096


def advise_on_result(
    prepared: Prepared, encoder: Encoder, splits: dict[str, SplitCounts], total: SplitCounts
) -> Iterator[Finding]:
    yield from _about_splits(prepared, splits, total)
    images = prepared.table.images
    if turned := int(((images.info["orientation"] > 1) & images.applies_exif & images.kept).sum()):
        found = f"turned {plural(turned, 'photo')} upright by EXIF"
        yield remark("exif-turned", found, "--exif ignore keeps them as stored")
    if encoder.grids and total.boxes:
        yield from _about_slots(prepared, encoder, total)


def _about_splits(
    prepared: Prepared, splits: dict[str, SplitCounts], total: SplitCounts
) -> Iterator[Finding]:
    options, names = prepared.job.splits, prepared.table.class_names
    for name in options.split or ():
        if name not in splits:
            advice = "give it more, or try --stratify or another --seed"
            yield remark("empty-split", f"no image fell into split {name}", advice)
    for name in ("train", "val"):
        counts = zip(
            names, total.boxes_per_class, splits.get(name, total).boxes_per_class, strict=True
        )
        if absent := [excerpt(each) for each, anywhere, here in counts if anywhere and not here]:
            found = f"{name} has no box of {plural(len(absent), 'class')}: {some_of(absent)}"
            way = "--stratify" if options.split else "--split train=0.8,val=0.2 --stratify"
            advice = "label more images of them" if options.stratify else f"{way} shares them out"
            yield remark("missing-class", found, advice)


def _about_slots(prepared: Prepared, encoder: Encoder, total: SplitCounts) -> Iterator[Finding]:
    samples, usable = prepared.samples, prepared.samples.usable(prepared.table)
    some = usable[:: total.boxes // _SAMPLE_BOXES + 1]
    boxes = samples.boxes[samples.boxes_of(some)[0]]
    if lost := total.slots.lost:
        found = (
            f"{plural(lost, 'box')} with no slot ({lost / total.boxes:.1%}), kept in the box list"
        )
        yield remark("no-slot", found, _way_to_more_slots(prepared, encoder, some))
    advice = "try your own: fit them with `yolo-labelgen anchors`, and give them as --anchors"
    fit = measure_fit(boxes[:, 2:], encoder.settings.anchors) if len(boxes) else None
    if fit and fit.mean_iou < _POOR_MEAN_IOU:
        found = f"the anchors fit these boxes badly (mean best IoU {fit.mean_iou:.2f})"
        yield remark("poor-anchors", found, advice)
    if (share := total.slots.moved_poorly / total.boxes) > 0.02:
        found = f"after collisions, {share:.1%} of the boxes have an anchor of under 0.2 IoU"
        yield remark("poor-anchors", found, f"use a larger --size, or {advice}")


def _way_to_more_slots(prepared: Prepared, encoder: Encoder, some: Ints) -> str:
    """Name a tile where images are much larger than the canvas, and otherwise a larger canvas."""
    windows, stride = prepared.samples.windows[some], encoder.settings.strides[0]
    side = int(np.median((windows[:, 2:] - windows[:, :2]).max(axis=1)))
    if side >= 2 * max(encoder.size):
        tile = max(encoder.size) * (2 if side >= 4 * max(encoder.size) else 1)
        return f"--tile {tile} would help"
    larger = [min(-(-3 * own // (2 * stride)) * stride, MAX_SIDE) for own in encoder.size]
    options = f"--size {larger[0] if larger[0] == larger[1] else format_size(larger)}"
    if any(spec.options.coords == "canvas" for spec in prepared.job.sources):
        options += f" --coords {format_size(encoder.size)}"
    return f"{options} would help"
