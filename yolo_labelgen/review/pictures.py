"""Pictures of samples. Boxes are held against the stored label tensors, so a wrong label shows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from ..geometry import Bools, Floats, Ints, Pixels, ranges
from ..store.samples import Sample, StoredSamples
from ..targets.encoder import Encoder, Labels
from ..targets.grids import Grid
from .drawing import ALARM, Colour, Panel, class_colour, class_name
from .fonts import drawable

SHEET_SAMPLES = 12
PAPER, INK = (255, 255, 255), (30, 30, 30)
_GAP, _LINE = 8, 20
_SAME_PIXELS = 0.05


class Figure(NamedTuple):
    picture: Image.Image
    caption: str
    legend: Sequence[tuple[str, Colour]] = ()


def draw_sample(stored: StoredSamples, number: int, index: int) -> Image.Image:
    """Draw a sample's boxes, and each grid with its responsible cells and their anchors."""
    sample, labels, encoder = stored.sample(number), stored.stored_labels(number), stored.encoder
    figures = [_sample_figure(stored, sample, labels, index, None, 520)]
    boxes, classes = encoder.decode(labels)
    for grid, where, _ in encoder.taken_slots(labels):
        here = len(where)
        caption = f"{grid.name}: {here} slots taken. Filled: cell. White: anchor. Colour: box."
        figures.append(
            Figure(_grid_picture(sample.image, grid, where, boxes[:here], classes[:here]), caption)
        )
        boxes, classes = boxes[here:], classes[here:]
    return lay_out([("", figures)], 2)


def draw_sheet(
    stored: StoredSamples, chosen: Sequence[tuple[int, int, Bools | None]]
) -> Image.Image:
    """Draw samples, each given as its number, the index to show, and which boxes are selected."""
    figures = [
        _sample_figure(
            stored, stored.sample(number), stored.stored_labels(number), index, marks, 416
        )
        for number, index, marks in chosen
    ]
    return lay_out([("", figures)], 4)


def boxes_figure(
    panel: Panel,
    caption: str,
    boxes: Floats,
    classes: Ints,
    names: Sequence[str],
    faults: dict[str, Bools] | None = None,
    is_selected: Bools | None = None,
) -> Figure:
    """Draw boxes in their classes' colours, and faults in red. Those not selected are faint."""
    counts = Counter(classes.tolist())
    styles = {id: (class_name(names, id), class_colour(id)) for id in counts}
    texts = [styles[id][0] for id in classes.tolist()]
    colours = [styles[id][1] for id in classes.tolist()]
    legend = [(f"{styles[id][0]} ({count:,})", styles[id][1]) for id, count in counts.most_common()]
    for fault, mask in (faults or {}).items():
        for number in np.flatnonzero(mask).tolist():
            texts[number], colours[number] = f"{texts[number]}: {fault}", ALARM
        legend[:0] = [(f"{fault} ({mask.sum():,})", ALARM)] if mask.any() else []
    marks = np.ones(len(boxes), bool) if is_selected is None else is_selected
    panel.outline(boxes[~marks], [(*colours[n], 110) for n in np.flatnonzero(~marks)], is_thin=True)
    texts, colours = list(compress(texts, marks)), list(compress(colours, marks))
    panel.outline(boxes[marks], colours)
    panel.tag(boxes[marks], texts, colours)
    return Figure(panel.picture, caption, legend)


def path_caption(prefix: str, path: str) -> str:
    return prefix + (path if len(path) <= 48 else "..." + path[-45:])


def _sample_figure(
    stored: StoredSamples,
    sample: Sample,
    labels: Labels,
    index: int,
    marks: Bools | None,
    side: int,
) -> Figure:
    has_slot, strays, stray_classes = _match(stored.encoder, sample, labels)
    boxes, classes = np.vstack([sample.boxes, strays]), np.append(sample.classes, stray_classes)
    is_stray = np.arange(len(boxes)) >= len(sample.boxes)
    faults = {"no slot": np.pad(~has_slot, (0, len(strays))), "not in the box list": is_stray}
    marks = None if marks is None else np.pad(marks, (0, len(strays)), constant_values=True)
    caption, names = path_caption(f"{index}: ", sample.path), stored.manifest.classes
    return boxes_figure(Panel(sample.image, side), caption, boxes, classes, names, faults, marks)


def _match(encoder: Encoder, sample: Sample, labels: Labels) -> tuple[Bools, Floats, Ints]:
    """Tell which listed boxes the tensors hold, and return those that they hold besides."""
    decoded, classes = encoder.decode(labels)
    order = sample.boxes[:, 0].argsort()
    low, high = (
        sample.boxes[order, 0].searchsorted(decoded[:, 0] + d)
        for d in (-_SAME_PIXELS, _SAME_PIXELS)
    )
    slot, box = np.repeat(np.arange(len(decoded)), high - low), order[ranges(low, high - low)]
    is_same = np.abs(sample.boxes[box] - decoded[slot]).max(axis=1, initial=0) < _SAME_PIXELS
    is_same &= sample.classes[box] == classes[slot]
    has_slot = np.isin(np.arange(len(sample.boxes)), box[is_same]) | (not labels)
    return has_slot, np.delete(decoded, slot[is_same], axis=0), np.delete(classes, slot[is_same])


def _grid_picture(
    image: Pixels, grid: Grid, where: Ints, boxes: Floats, classes: Ints
) -> Image.Image:
    panel, faint = Panel(image // 2, 520), (255, 255, 255, 36)
    step, (width, height) = grid.stride * panel.zoom, panel.picture.size
    for number in range(1, max(grid.rows, grid.columns)) if step >= 4 else ():
        panel.pen.line((number * step, 0, number * step, height), faint)
        panel.pen.line((0, number * step, width, number * step), faint)
    centres, colours = (
        (where[:, 1::-1] + 0.5) * grid.stride,
        list(map(class_colour, classes.tolist())),
    )
    # The more slots are taken, the fainter their anchors are, so that the picture still shows.
    white = (255, 255, 255, min(170, max(4000 // (len(where) + 1), 12)))
    anchors = np.hstack([centres, np.array(grid.anchors)[where[:, 2]]])
    panel.outline(anchors, [white] * len(where), is_thin=True)
    cells = np.hstack([centres, np.full(centres.shape, grid.stride)])
    panel.fill(cells, [(*colour, 50) for colour in colours])
    panel.outline(boxes, colours)
    return panel.picture


def lay_out(sections: Sequence[tuple[str, Sequence[Figure]]], columns: int) -> Image.Image:
    """Put figures of one size in rows, with each section under its heading if it has one."""
    figures = [figure for _, section in sections for figure in section]
    columns = min(columns, max(len(section) for _, section in sections))
    width, height = figures[0].picture.size
    step_x, step_y = width + _GAP, height + _LINE * (1 + any(f.legend for f in figures)) + _GAP
    heights = [
        -(-len(section) // columns) * step_y + 28 * bool(heading) for heading, section in sections
    ]
    sheet, top = Image.new("RGB", (max(columns * step_x + _GAP, 440), sum(heights)), PAPER), 0
    for (heading, section), section_height in zip(sections, heights, strict=True):
        text, font = drawable(heading, heading.encode("ascii", "replace").decode(), 18)
        ImageDraw.Draw(sheet).text((_GAP, top + 17), text, INK, font, "lm")
        for number, figure in enumerate(section):
            left, y = (
                _GAP + number % columns * step_x,
                top + 28 * bool(heading) + number // columns * step_y,
            )
            sheet.paste(_strip(width, [(figure.caption, None)]), (left, y))
            sheet.paste(figure.picture, (left, y + _LINE))
            if figure.legend:
                sheet.paste(_strip(width, figure.legend), (left, y + _LINE + height))
        top += section_height
    return sheet


def _strip(width: int, items: Sequence[tuple[str, Colour | None]]) -> Image.Image:
    """Write a line of texts, each after a patch of its colour if it has one, while they fit."""
    strip, x = Image.new("RGB", (width, _LINE), PAPER), 0.0
    pen = ImageDraw.Draw(strip)
    for wanted, colour in items:
        text, font = drawable(wanted, wanted.partition(":")[0] if ":" in wanted else "", 13)
        if colour and x + font.getlength(text) > width - 30:
            pen.text((x, _LINE / 2), "...", INK, font, "lm")
            break
        if colour:
            pen.rectangle((x, 5, x + 10, 15), colour, (150, 150, 150))
            x += 14
        pen.text((x, _LINE / 2 + 1), text, INK, font, "lm")
        x += font.getlength(text) + 10
    return strip
