"""The few lines that each command ends with."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..problems import Findings, Severity, format_bytes, plural
from ..settings import format_anchors, format_size
from .terminal import first_few, quote

if TYPE_CHECKING:
    from ..pipeline.conversion import Conversion
    from ..pipeline.inspection import FittedAnchors
    from ..pipeline.outcome import Outcome
    from ..store.manifest import Manifest, SlotCounts, SplitCounts

Described = tuple[dict[str, Any], list[str]]
"""A result as JSON fields, and as lines of text."""

_MOST_CLASSES = 100


def describe_conversion(result: Conversion, output: str) -> list[str]:
    stored = f"{format_bytes(result.bytes)} in {plural(result.shards, 'shard')}"
    speed = f"{result.seconds:.1f} s, {result.images / result.seconds:,.0f} images/s"
    if result.images_decoded < result.images:
        written = plural(result.shards_written, "shard")
        decoded = plural(result.images_decoded, "image")
        speed = f"{result.seconds:.1f} s; {written} written, {decoded} decoded"
    verb = "Converted" if result.changed or result.shards_written else "Up to date:"
    return [
        *_describe_outcome(verb, result),
        row("size", stored),
        row("time", speed),
        *_notes(result.problems),
        f"Next: yolo-labelgen show {quote(output)} --save look.png",
    ]


def describe_check(outcome: Outcome) -> list[str]:
    return [
        *_describe_outcome("Checked", outcome),
        *_notes(outcome.problems),
        "convert would succeed with these options.",
    ]


def _describe_outcome(verb: str, outcome: Outcome) -> list[str]:
    return [
        f"{verb} {_totals(outcome.images, outcome.boxes, outcome.classes)} ({outcome.format})",
        *_contents(outcome.splits, outcome.repairs, len(outcome.skipped), outcome.slots),
    ]


def _notes(problems: Findings) -> list[str]:
    kinds = problems.counts(Severity.NOTE)
    return [row("note", text) for kind in kinds for text in first_few(problems, kind)]


def describe_dataset(manifest: Manifest, split: str | None) -> Described:
    counts, settings, shards = manifest.counts(split), manifest.settings, manifest.shards_of(split)
    splits = {name: part for name, part in manifest.splits.items() if split in (None, name)}
    size = sum(shard.bytes for shard in shards)
    codec = settings["image_codec"]
    if codec == "jpeg":
        codec += f" at quality {settings['quality']}"
    canvas = f"{format_size(settings['size'])}, {settings['resize']}, pad {settings['pad']}"
    scheme = f"{settings['targets']}, collisions {settings['collisions']}"
    if settings["targets"] == "best-anchor":
        scheme += f", -1 above IoU {settings['ignore_iou']}"
    lines = [
        _totals(counts.images, counts.boxes, manifest.classes),
        *_contents(splits, manifest.repairs, len(manifest.skipped), counts.slots),
        row("size", f"{format_bytes(size)} in {plural(len(shards), 'shard')}, {codec}"),
        row("canvas", canvas),
        row("targets", scheme if manifest.labels else "none"),
    ]
    if manifest.labels:
        lines += [row("channels", ", ".join(manifest.channels)), ""]
        lines += _grid_table(manifest, counts)
    lines += ["", *_class_table(manifest.classes, counts.boxes_per_class)]
    fields = {name: getattr(manifest, name) for name in manifest.__struct_fields__}
    fields |= {name: getattr(counts, name) for name in counts.__struct_fields__}
    return fields | {"splits": splits, "shards": shards, "bytes": size}, lines


def _grid_table(manifest: Manifest, counts: SplitCounts) -> list[str]:
    anchors, strides = manifest.settings["anchors"], manifest.settings["strides"]
    each, rows = len(anchors) // len(strides), [["grid", "shape", "stride", "boxes", "anchors"]]
    for number, name in enumerate(manifest.labels):
        shape = "x".join(map(str, manifest.label_shapes[number]))
        own = anchors[len(anchors) - (number + 1) * each :][:each]
        boxes = f"{counts.slots.boxes_per_grid[number]:,}"
        rows.append([name, shape, str(strides[number]), boxes, format_anchors(own)])
    return table(rows)


def _class_table(names: list[str], counts: list[int]) -> list[str]:
    rows = [[str(id), f"{counts[id]:,}", name] for id, name in enumerate(names[:_MOST_CLASSES])]
    lines = table([["class", "boxes", "name"], *rows])
    if len(names) > len(rows):
        lines.append(f"  ... and {len(names) - len(rows):,} more; --json lists them all")
    return lines


def describe_anchors(result: FittedAnchors, output: str | None) -> Described:
    fits = {"fitted": result.fitted, "default": result.default}
    rows = [[name, f"{fit.mean_iou:.3f}", f"{fit.above_half:.1%}"] for name, fit in fits.items()]
    given = quote(output) if output else f'"{format_anchors(result.anchors)}"'
    lines = [
        f"{plural(len(result.anchors), 'anchor')} for {plural(result.boxes, 'box')}:",
        f"  {format_anchors(result.anchors)}",
        *table([["anchors", "mean best IoU", "boxes above 0.5"], *rows]),
        *_notes(result.problems),
        f"Next: add --anchors {given}{' --strides 32,16' * (len(result.anchors) == 6)} to convert",
    ]
    return result._asdict() | {name: fit._asdict() for name, fit in fits.items()}, lines


def _totals(images: int, boxes: int, classes: list[str]) -> str:
    return f"{plural(images, 'image')}, {plural(boxes, 'box')}, {plural(len(classes), 'class')}"


def _contents(
    splits: dict[str, SplitCounts], repairs: dict[str, int], skipped: int, slots: SlotCounts
) -> list[str]:
    lines = []
    if list(splits) != ["all"]:
        sizes = ", ".join(f"{name} {part.images:,}" for name, part in splits.items())
        lines.append(row("splits", sizes))
    mended = ", ".join(f"{count:,} {kind}" for kind, count in repairs.items())
    lines.append(row("repairs", mended or "none"))
    if skipped:
        lines.append(row("skipped", f"{plural(skipped, 'image')} with errors"))
    if slots.boxes_per_grid:
        poorly = f" ({slots.moved_poorly:,} under 0.2 IoU)" * (slots.moved > 0)
        moved = f"{plural(slots.moved, 'box')} given another slot{poorly}"
        lines.append(row("slots", f"{moved}, {slots.lost:,} without one"))
    return lines


def row(name: str, text: str) -> str:
    return f"  {name:9} {text}"


def table(rows: list[list[str]]) -> list[str]:
    """Aligned columns. Users' text goes last, as its width on a terminal is unknown."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, cells, widths)).rstrip() for cells in rows]
