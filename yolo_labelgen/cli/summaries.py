"""The few lines that each command ends with."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..problems.kinds import Severity
from ..problems.wording import excerpt, format_anchors, format_bytes, format_size, plural, some_of
from .next_steps import typed_path
from .terminal import first_few

if TYPE_CHECKING:
    from ..manifest import Manifest, SlotCounts, SplitCounts
    from ..pipeline.conversion import Conversion
    from ..pipeline.inspection import FittedAnchors
    from ..pipeline.summary import Outcome
    from ..problems.findings import Findings

Described = tuple[dict[str, Any], list[str]]
"""A result as JSON fields, and as lines of text."""

_MOST_CLASSES = 100


def describe_conversion(result: Conversion, output: str) -> list[str]:
    stored = f"{format_bytes(result.bytes)} in {plural(result.shards, 'shard')}"
    speed = f"{result.seconds:.1f} s, {result.images / result.seconds:,.0f} images/s"
    if result.shards_written < result.shards or not result.images_decoded:
        written = plural(result.shards_written, "shard")
        decoded = plural(result.images_decoded, "image")
        speed = f"{result.seconds:.1f} s; {written} written, {decoded} decoded"
    verb = "Converted" if result.changed or result.shards_written else "Up to date:"
    return [
        *_describe_outcome(verb, result),
        row("size", stored),
        row("time", speed),
        *_notes(result.problems),
        f"Next: yolo-labelgen show {typed_path(output)} --html page.html",
    ]


def describe_check(outcome: Outcome) -> list[str]:
    return [
        *_describe_outcome("Checked", outcome),
        *_notes(outcome.problems),
        "convert would succeed with these options.",
    ]


def _describe_outcome(verb: str, outcome: Outcome) -> list[str]:
    lines = [f"{verb} {_totals(outcome.images, outcome.boxes, outcome.classes)} ({outcome.format})"]
    for source in outcome.sources if len(outcome.sources) > 1 else []:
        counts = f"{plural(source.images, 'image')}, {plural(source.boxes, 'box')}"
        lines.append(row("source", f"{counts} ({source.format}) from {source.path}"))
    lines += _contents(outcome.splits, outcome.background, outcome.repairs, len(outcome.skipped))
    lines += _rare_classes(outcome)
    return lines + _slots(outcome.slots, "".join(first_few(outcome.problems, "no-slot")))


def _rare_classes(outcome: Outcome) -> list[str]:
    """Name the classes with the fewest boxes, among which a mistyped one would be."""
    counts = map(sum, zip(*(part.boxes_per_class for part in outcome.splits.values()), strict=True))
    ranked = sorted(zip(counts, outcome.classes, strict=False))
    named = [f"{excerpt(name, 30)} {count:,}" for count, name in ranked[:5]]
    return [row("rarest", some_of(named))] if len(ranked) > 1 else []


def _notes(problems: Findings) -> list[str]:
    kinds = [kind for kind in problems.counts(Severity.NOTE) if kind != "no-slot"]
    return [row("note", text.strip()) for kind in kinds for text in first_few(problems, kind)]


def summary_lines(manifest: Manifest, split: str | None) -> list[str]:
    counts, settings, shards = manifest.counts(split), manifest.settings, manifest.shards_of(split)
    splits = {name: part for name, part in manifest.splits.items() if split in (None, name)}
    stored = (
        f"{format_bytes(sum(shard.bytes for shard in shards))} in {plural(len(shards), 'shard')}"
    )
    codec = "raw" if settings["image_codec"] == "raw" else f"jpeg at quality {settings['quality']}"
    canvas = f"{format_size(settings['size'])}, {settings['resize']}, pad {settings['pad']}"
    if settings.get("tile"):
        canvas += f", tiles of {format_size(settings['tile'])}"
    scheme = f"{settings['targets']}, collisions {settings['collisions']}"
    if settings["targets"] in ("best-anchor", "best-per-grid"):
        scheme += f", -1 above IoU {settings['ignore_iou']}"
    lost = f"{plural(counts.slots.lost, 'box')} with no slot; see them with --problem no-slot"
    return [
        _totals(counts.images, counts.boxes, manifest.classes),
        *_contents(
            splits, counts.background, counts.repairs, 0 if split else len(manifest.skipped)
        ),
        *_slots(counts.slots, lost * bool(counts.slots.lost)),
        row("size", f"{stored}, {codec}"),
        row("canvas", canvas),
        row("targets", scheme if manifest.labels else "none"),
    ]


def describe_dataset(manifest: Manifest, split: str | None) -> Described:
    counts, shards, lines = (
        manifest.counts(split),
        manifest.shards_of(split),
        summary_lines(manifest, split),
    )
    if manifest.labels:
        lines += [row("channels", ", ".join(manifest.channels)), "", *_grid_table(manifest, counts)]
    lines += ["", *_class_table(manifest.classes, counts.boxes_per_class)]
    fields = {
        name: getattr(part, name) for part in (manifest, counts) for name in part.__struct_fields__
    }
    splits = {name: part for name, part in manifest.splits.items() if split in (None, name)}
    return fields | {
        "splits": splits,
        "shards": shards,
        "bytes": sum(s.bytes for s in shards),
    }, lines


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
    rows = [
        [
            name,
            f"{fit.mean_iou:.3f}",
            f"{fit.above_half:.1%}",
            "" if fit.no_slot is None else f"{fit.no_slot:,}",
        ]
        for name, fit in fits.items()
    ]
    strides = ",".join(map(str, result.strides))
    given = typed_path(output) if output else f'"{format_anchors(result.anchors)}"'
    more = "" if strides in ("", "32,16,8") else f" --strides {strides}"
    lines = [
        f"{plural(len(result.anchors), 'anchor')} for {plural(result.boxes, 'box')}:",
        f"  {format_anchors(result.anchors)}",
        *table([["anchors", "mean best IoU", "boxes above 0.5", "no slot in best-anchor"], *rows]),
        *_notes(result.problems),
        f"Next: add --anchors {given}{more} to convert",
    ]
    return result._asdict() | {name: fit._asdict() for name, fit in fits.items()}, lines


def _totals(images: int, boxes: int, classes: list[str]) -> str:
    return f"{plural(images, 'image')}, {plural(boxes, 'box')}, {plural(len(classes), 'class')}"


def _contents(
    splits: dict[str, SplitCounts],
    background: int | None,
    repairs: dict[str, int] | None,
    skipped: int,
) -> list[str]:
    lines = []
    if list(splits) != ["all"]:
        lines.append(row("splits", ", ".join(f"{n} {part.images:,}" for n, part in splits.items())))
    if repairs is not None:
        lines.append(
            row("repairs", ", ".join(f"{n:,} {kind}" for kind, n in repairs.items()) or "none")
        )
    if background is not None:
        lines.append(row("empty", f"{plural(background, 'background image')}, with no box"))
    if skipped:
        lines.append(row("skipped", f"{plural(skipped, 'image')} with errors"))
    return lines


def _slots(slots: SlotCounts, about_lost: str) -> list[str]:
    moved = (
        f"{plural(slots.moved, 'box')} given another slot ({slots.moved_poorly:,} under 0.2 IoU)"
    )
    text = "; ".join(filter(None, [moved * bool(slots.moved), about_lost]))
    return [row("slots", text or "every box has one")] if slots.boxes_per_grid else []


def row(name: str, text: str) -> str:
    return f"  {name:9} {text}"


def table(rows: list[list[str]]) -> list[str]:
    """Align columns. Users' text goes last, as its width on a terminal is unknown."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, cells, widths)).rstrip() for cells in rows]
