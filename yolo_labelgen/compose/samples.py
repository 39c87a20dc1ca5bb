"""The samples. Each is a window on an image, which is the whole image unless it is tiled."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..checks.checked import Checked
from ..geometry import (
    Bools,
    Fit,
    Floats,
    Ints,
    area,
    blocks,
    offsets_of,
    ranges,
    round_for_canvas,
    run_of_item,
    to_cxcywh,
)
from ..images.canvas import Canvas
from ..problems.errors import UsageError
from ..problems.findings import Finding
from ..problems.wording import excerpt, format_size
from ..settings.specs import SplitOptions
from ..table import group_rows
from .splits import shuffled

MAX_TILES = 100_000
_LEAST_SIDE = 1e-3  # A box that only touches a tile, but for rounding, is not on it.


@dataclass(frozen=True, eq=False)
class Samples:
    """S samples in the order of their images, and their K boxes in the order of the source."""

    image: Ints  # (S,) holds rows of the table's images.
    windows: Ints  # (S, 4) holds `xyxy` in the image's pixels.
    is_chosen: Bools  # It is false for the background that `--max-background` leaves out.
    box_offsets: Ints  # (S + 1,)
    box_rows: Ints  # (K,) holds rows of the table's boxes. With tiles, a row may be there twice.
    boxes: Floats  # (K, 4) holds float32 `cxcywh` on the canvas.

    def boxes_of(self, rows: Ints) -> tuple[Ints, Ints]:
        """Return the numbers of these samples' boxes, and each sample's offset among them."""
        counts = self.box_offsets[rows + 1] - self.box_offsets[rows]
        return ranges(self.box_offsets[rows], counts), offsets_of(counts)

    def usable(self, table: Checked) -> Ints:
        return np.flatnonzero(self.is_chosen & table.images.kept[self.image])

    def window_keys(self, rows: Ints) -> Ints:
        """Return a hash of each sample's window."""
        first, second = self.windows[rows].astype(np.int32).view(np.uint64).T
        return shuffled(shuffled(first, 0) ^ second, 0)


def make_samples(table: Checked, canvas: Canvas) -> Samples:
    """Cut the images into windows, and move each box that stays onto its window's canvas."""
    sizes = np.where(table.images.kept[:, None], table.images.sizes, 1)
    counts = canvas.tile_grid(sizes)[2].astype(np.int64).prod(axis=1)
    if counts.max() > MAX_TILES:
        raise UsageError(
            f"--tile cuts {excerpt(table.images.paths[counts.argmax()], 200)}"
            f" ({format_size(sizes[counts.argmax()])}) into {counts.max():,} tiles, over the limit"
            f" of {MAX_TILES:,}: use a larger --tile or a smaller --overlap"
        )
    # A rejected image keeps one window, so that it can still be decoded.
    windows, first_window = canvas.windows(sizes)
    windows[first_window[:-1][~table.images.kept], 2:] = table.images.sizes[~table.images.kept]

    rows = np.flatnonzero(table.usable_boxes()).astype(np.int32)
    sample = table.boxes.image[rows]
    if canvas.tile:
        parts = [
            _cut(table, rows[b], canvas, windows, first_window) for b in blocks(len(rows), 4096)
        ]
        rows, sample = map(np.concatenate, zip((rows[:0], sample[:0]), *parts, strict=True))
    if (sample[1:] < sample[:-1]).any():
        order = np.argsort(sample, kind="stable")
        rows, sample = rows[order], sample[order]

    boxes, fits = np.empty((len(rows), 4), np.float32), canvas.fits(windows)
    for block in blocks(len(rows)):
        corners = table.boxes.corners.take(rows[block], 0)
        corners = _within(corners, windows[sample[block]]) if canvas.tile else corners
        moved = Fit(*fits.take(sample[block], 0).T).to_canvas(to_cxcywh(corners))
        boxes[block] = round_for_canvas(moved, canvas.size)
    offsets = offsets_of(np.bincount(sample, minlength=len(windows)))
    return Samples(
        run_of_item(first_window), windows, np.ones(len(windows), bool), offsets, rows, boxes
    )


def _within(corners: Floats, windows: Ints) -> Floats:
    return np.clip(corners, np.tile(windows[:, :2], 2), np.tile(windows[:, 2:], 2))


def _cut(
    table: Checked, rows: Ints, canvas: Canvas, windows: Ints, first_window: Ints
) -> tuple[Ints, Ints]:
    """Return pairs of a box and a tile that keeps it. Each box stays on its best tile at least."""
    image, corners = table.boxes.image[rows], table.boxes.corners[rows]
    sides, steps, counts = canvas.tile_grid(table.images.sizes[image])
    low = ((corners[:, :2] - sides) // steps + 1).astype(np.int64).clip(0, counts - 1)
    # The last window is flush with the edge, so it may start sooner than its number says.
    high = (corners[:, 2:] // steps + 1).astype(np.int64).clip(low, counts - 1)
    spans = high - low + 1
    bounds = offsets_of(spans.prod(axis=1))
    box = run_of_item(bounds)
    down, across = np.divmod(np.arange(bounds[-1]) - bounds[box], spans[box, 0])
    tile = first_window[image[box]] + (low[box, 1] + down) * counts[box, 0] + low[box, 0] + across

    left = _within(corners[box], windows[tile])
    visible = area(left) / area(corners)[box]
    is_on_tile = (left[:, 2:] - left[:, :2]).min(axis=1) > _LEAST_SIDE
    stays = is_on_tile & (visible >= canvas.min_visible - 1e-9)
    best = np.lexsort((-visible, box))[bounds[:-1]]
    stays[best] = True
    return rows[box[stays]], tile[stays]


def cap_background(
    table: Checked, samples: Samples, options: SplitOptions
) -> tuple[Samples, Finding]:
    """Apply `--max-background`. The choice goes by contents, so it is the same in every run."""
    share, is_chosen = options.max_background, samples.is_chosen.copy()
    if share is not None and share < 1:
        usable, is_empty = samples.usable(table), np.diff(samples.box_offsets) == 0
        for members in group_rows(table.images.splits[samples.image[usable]]).values():
            empty = usable[members][is_empty[usable[members]]]
            most = int((len(members) - len(empty)) * share / (1 - share) + 1e-9)
            keys = table.images.info["digest"][samples.image[empty]] ^ samples.window_keys(empty)
            is_chosen[empty[shuffled(keys, options.seed + 2**32).argsort(kind="stable")[most:]]] = (
                False
            )
    message = "left out {count:#sample} with no box"
    finding = table.about_images(
        "background", samples.image[~is_chosen], message, "", (), "all", all=0
    )
    return replace(samples, is_chosen=is_chosen), finding
