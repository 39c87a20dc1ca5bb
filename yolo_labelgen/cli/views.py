"""What `show` gives beyond the summary: one sample in full, pictures and plots."""

import os

from ..problems import UsageError, plural
from ..store.samples import Samples
from .summaries import Described, row, table


def describe_sample(samples: Samples, index: int) -> Described:
    if not 0 <= index < len(samples):
        raise UsageError(f"--index is {index}: expected 0 to {len(samples) - 1}")
    sample, encoder, names = samples.sample(index), samples.encoder, samples.manifest.classes
    shard, labels = samples.shards[samples.locate(index)[0]], samples.stored_labels(index)
    leading = list(encoder.scheme.leading)
    boxes = [
        {"cxcywh": box, "class": id, "name": names[id]}
        for box, id in zip(sample.boxes.tolist(), sample.classes.tolist(), strict=True)
    ]
    slot_classes = iter(encoder.decode(labels)[1].tolist())
    slots = [
        {
            "label": grid.name,
            "slot": slot,
            "values": values[: len(leading)],
            "class": next(slot_classes),
        }
        for grid, where, channels in encoder.taken_slots(labels)
        for slot, values in zip(where.tolist(), channels.tolist(), strict=True)
    ]

    lines = [
        f"Sample {index}: {sample.path}",
        row("shard", shard.file),
        row("fit", "scale {:.6g}, {:.6g}; offset {:g}, {:g}".format(*sample.fit)),
        "",
        f"{plural(len(boxes), 'box')}, in canvas pixels",
    ]
    rows = [
        [*(f"{v:.2f}" for v in box["cxcywh"]), f"{box['class']} {box['name']}"] for box in boxes
    ]
    lines += table([["cx", "cy", "w", "h", "class"], *rows]) if rows else []
    if labels:
        lines += ["", f"{plural(len(slots), 'slot')} taken"]
        rows = [
            [
                f"{slot['label']}{slot['slot']}",
                *(f"{v: .6f}" for v in slot["values"]),
                str(slot["class"]),
            ]
            for slot in slots
        ]
        lines += table([["[row, column, anchor]", *leading, "class"], *rows]) if rows else []
    about = {"index": index, "path": sample.path, "split": shard.split, "shard": shard.file}
    return about | {"fit": sample.fit._asdict(), "boxes": boxes, "slots": slots}, lines


def save_views(
    samples: Samples, split: str | None, index: int | None, picture: str | None, plot: str | None
) -> list[str]:
    """Write the files that were asked for, and return their names."""
    _check_suffix("--save", picture, ".png", ".jpg", ".jpeg", ".webp", ".bmp")
    _check_suffix("--plot", plot, ".png", ".jpg", ".jpeg", ".svg", ".pdf")
    if picture:
        from ..review.pictures import draw_sample, draw_sheet, spread

        drawn = (
            draw_sheet(samples, spread(len(samples)))
            if index is None
            else draw_sample(samples, index)
        )
        drawn.save(picture)
    if plot:
        from ..review.plots import plot_statistics

        plot_statistics(samples, split).savefig(plot)
    return [file for file in (picture, plot) if file]


def _check_suffix(option: str, file: str | None, *suffixes: str) -> None:
    if file and os.path.splitext(file)[1].lower() not in suffixes:
        raise UsageError(f"{option} is {file!r}: expected a name ending in {', '.join(suffixes)}")
