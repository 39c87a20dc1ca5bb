"""Statistics of a dataset's boxes, on one page."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..geometry import Floats, Ints
from ..problems.errors import UsageError
from ..problems.wording import plural
from ..targets.encoder import Encoder
from .fonts import font_for, shorten
from .selection import Review, Selection

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_CLASSES, _MOST_POINTS = 80, 2000
_BLUE = "#3274a1"


def plot_statistics(review: Review, selection: Selection) -> Figure:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise UsageError("--plot needs matplotlib: pip install matplotlib") from None

    encoder, (boxes, classes, per_image) = review.stored.encoder, review.selected(selection)
    per_class = np.bincount(classes, minlength=encoder.num_classes).tolist()
    tall = encoder.num_classes > 20
    figure = Figure(figsize=(15, 11) if tall else (13, 8), dpi=100, layout="constrained")
    page: Any = [["classes", "sizes", "centres"], ["classes", "images", "grids"]]
    axes = figure.subplot_mosaic(page)
    figure.suptitle(f"{plural(len(per_image), 'image')}, {plural(len(boxes), 'box')}")
    _classes(axes["classes"], per_class, review.manifest.classes)
    _sizes(axes["sizes"], boxes, encoder)
    _centres(axes["centres"], boxes, encoder.size)
    _per_image(axes["images"], per_image)
    _per_grid(axes["grids"], review.boxes_per_grid(selection), encoder)
    return figure


def _classes(axes: Axes, per_class: list[int], names: list[str]) -> None:
    ids = sorted(range(len(names)), key=lambda id: -per_class[id])[:_MOST_CLASSES]
    size = 7.5 if len(ids) > 40 else 10
    bars = axes.barh(range(len(ids)), [per_class[id] for id in ids], color=_BLUE)
    axes.bar_label(bars, fmt="{:,.0f}", padding=2, fontsize=size)
    shown = [shorten(names[id], 24) for id in ids]
    fonts = [font_for(name, 12) for name in shown]
    texts = [name if font else str(id) for id, name, font in zip(ids, shown, fonts, strict=True)]
    axes.set_yticks(range(len(ids)), texts, parse_math=False, usetex=False)
    for label, font in zip(axes.get_yticklabels(), fonts, strict=True):
        if font and isinstance(font.path, str):
            label.get_fontproperties().set_file(font.path)
        label.set_fontsize(size)
    spare = max(8 - len(ids), 0) / 2  # so that two bars are not two slabs
    axes.set_ylim(len(ids) - 0.4 + spare, -0.6 - spare)
    axes.set_xlim(0, max(*per_class, 1) * 1.18)
    axes.locator_params(axis="x", integer=True, nbins=5)
    part = f": the {len(ids)} largest of {len(names):,}" if len(ids) < len(names) else ""
    axes.set_title(f"Boxes per class{part}")


def _scatter(axes: Axes, points: Floats, x_edges: Floats, y_edges: Floats) -> None:
    """Draw dots where they can be told apart, and otherwise their density."""
    if len(points) <= _MOST_POINTS:
        few = len(points) < 200
        x, y = points.T
        axes.scatter(x, y, s=24 if few else 7, color=_BLUE, alpha=0.8 if few else 0.4, lw=0)
    else:
        density = np.histogram2d(points[:, 0], points[:, 1], (x_edges, y_edges))[0].T
        top = density.max()
        axes.pcolormesh(x_edges, y_edges, np.ma.masked_equal(density, 0) ** 0.5, cmap="Blues",
                        vmin=-0.25 * top**0.5)  # fmt: skip


def _sizes(axes: Axes, boxes: Floats, encoder: Encoder) -> None:
    anchors = np.array(encoder.settings.anchors)
    high = 1.3 * max(*encoder.size, anchors.max())
    edges = np.geomspace(1, high, 64)
    _scatter(axes, boxes[:, 2:].clip(1.02), edges, edges)
    for grid, marker in zip(encoder.grids, "os^Dvp" * len(encoder.grids), strict=False):
        x, y = np.array(grid.anchors).T
        axes.scatter(
            x, y, s=70, marker=marker, c="#ff8c1a", ec="black", label=f"{grid.name} anchors"
        )
    axes.set(xscale="log", yscale="log", xlim=(1, high), ylim=(1, high), aspect="equal")
    axes.set(title="Box sizes on the canvas", xlabel="width, pixels", ylabel="height, pixels")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    if encoder.grids:
        axes.legend(loc="lower right", fontsize=8)


def _centres(axes: Axes, boxes: Floats, size: tuple[int, int]) -> None:
    _scatter(axes, boxes[:, :2], np.linspace(0, size[0], 53), np.linspace(0, size[1], 53))
    axes.set(xlim=(0, size[0]), ylim=(size[1], 0), aspect="equal")
    axes.set(title="Box centres on the canvas", xlabel="x", ylabel="y")


def _per_image(axes: Axes, per_image: Ints) -> None:
    step = int(per_image.max()) // 60 + 1
    images = np.bincount(per_image // step)
    axes.bar(np.arange(len(images)) * step + (step - 1) / 2, images, 0.9 * step, color=_BLUE)
    axes.set(title="Boxes per image", xlabel="boxes", ylabel="images")
    axes.locator_params(integer=True)


def _per_grid(axes: Axes, per_grid: list[int], encoder: Encoder) -> None:
    bars = axes.bar([grid.name for grid in encoder.grids], per_grid, color=_BLUE)
    axes.bar_label(bars, fmt="{:,.0f}", padding=2)
    axes.margins(y=0.1)
    axes.locator_params(axis="y", integer=True)
    axes.set(title="Boxes with a slot in each grid", ylabel="boxes")
    if not encoder.grids:
        axes.set(title="No grids: the scheme is none", xticks=[], yticks=[], ylabel="")
