"""Pictures of samples. Boxes are decoded from the stored label tensors, so a wrong label shows."""

import colorsys
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from ..geometry import Floats, Ints, Pixels, to_xyxy
from ..store.samples import Samples
from ..targets.encoder import Encoder, Labels
from ..targets.grids import Grid
from .fonts import drawable, shorten

SHEET_SAMPLES = 12
_GAP, _CAPTION = 8, 24
_PAPER, _INK, _ALARM = (255, 255, 255), (30, 30, 30), (255, 0, 0)
_HUES = (120, 285, 55, 185, 30, 315, 215, 85, 155, 255)  # degrees; neighbours lie far apart
Colour = tuple[int, int, int]


class _Scene(NamedTuple):
    image: Pixels
    names: list[str]
    side: int  # the longer side of a panel


class _Panel:
    """A copy of the canvas to draw on in canvas coordinates, at a size that is easy to look at."""

    def __init__(self, scene: _Scene, dimmed: bool = False) -> None:
        height, width = scene.image.shape[:2]
        self._names, self._zoom = scene.names, scene.side / max(width, height)
        size = max(round(width * self._zoom), 1), max(round(height * self._zoom), 1)
        self.picture = Image.fromarray(scene.image // 2 if dimmed else scene.image).resize(size)
        self._draw = ImageDraw.Draw(self.picture, "RGBA")

    def box(self, cxcywh: Floats, colour: tuple[int, ...], width: int = 0) -> None:
        """An outline, or with no width a filled box."""
        left, top, right, bottom = self._corners(cxcywh)
        corners = left, top, max(right - 1, left), max(bottom - 1, top)
        self._draw.rectangle(corners, None if width else colour, colour if width else None, width)

    def tag(self, cxcywh: Floats, class_id: int, colour: Colour, note: str = "") -> None:
        name = self._names[class_id] if 0 <= class_id < len(self._names) else "?"
        text, font = drawable(shorten(name, 24) + note, f"{class_id}{note}", 12)
        left, top = self._corners(cxcywh)[:2]
        width = font.getlength(text) + 5
        left, top = max(min(left, self.picture.width - width), 0), max(top - 15, 0)
        self._draw.rectangle((left, top, left + width, top + 15), (*colour, 220))
        self._draw.text((left + 3, top + 8), text, (0, 0, 0), font, "lm")

    def lines(self, grid: Grid) -> None:
        step, (width, height) = grid.stride * self._zoom, self.picture.size
        for number in range(1, max(grid.rows, grid.columns)) if step >= 4 else ():
            self._draw.line((number * step, 0, number * step, height), (255, 255, 255, 36))
            self._draw.line((0, number * step, width, number * step), (255, 255, 255, 36))

    def _corners(self, cxcywh: Floats) -> list[float]:
        corners = np.nan_to_num(to_xyxy(cxcywh) * self._zoom).clip(-1e4, 1e4)
        return [round(value) for value in corners.tolist()]


def draw_sample(samples: Samples, index: int) -> Image.Image:
    """The boxes, and each grid with its responsible cells and their anchors."""
    scene, panel, caption, labels = _boxes_panel(samples, index, 520)
    panels, encoder = [(panel, caption)], samples.encoder
    boxes, classes = encoder.decode(labels)
    for grid, where, _ in encoder.taken_slots(labels):
        here = len(where)
        panel = _grid_panel(scene, grid, where, boxes[:here], classes[:here])
        caption = f"{grid.name}: {here} slots taken. Filled: cell. White: anchor. Colour: box."
        panels.append((panel, caption))
        boxes, classes = boxes[here:], classes[here:]
    return _lay_out(panels, 2)


def draw_sheet(samples: Samples, indices: list[int]) -> Image.Image:
    panels = [_boxes_panel(samples, index, 416)[1:3] for index in indices]
    return _lay_out(panels, 4)


def spread(count: int) -> list[int]:
    """Indices for a contact sheet, from the first sample to the last."""
    return sorted({round(index) for index in np.linspace(0, count - 1, SHEET_SAMPLES).tolist()})


def _boxes_panel(samples: Samples, index: int, side: int) -> tuple[_Scene, _Panel, str, Labels]:
    sample, labels = samples.sample(index), samples.stored_labels(index)
    scene = _Scene(sample.image, samples.manifest.classes, side)
    panel = _Panel(scene)
    boxes, classes = _distinct_boxes(samples.encoder, labels) if labels else sample[1:3]
    unmatched = np.ones(len(sample.boxes), bool)
    for box, class_id in zip(boxes, classes.tolist(), strict=True):
        same = (np.abs(sample.boxes - box).max(axis=1) < 0.05) & (sample.classes == class_id)
        if not (same & unmatched).any() and same.any():
            continue  # another slot of a box that is drawn
        unmatched &= ~same
        colour = class_colour(class_id) if same.any() else _ALARM
        panel.box(box, colour, 2)
        panel.tag(box, class_id, colour, "" if same.any() else ": not in the box list")
    for number in np.flatnonzero(unmatched):
        panel.box(sample.boxes[number], _ALARM, 2)
        panel.tag(sample.boxes[number], int(sample.classes[number]), _ALARM, ": no slot")
    tail = sample.path if len(sample.path) <= 48 else "..." + sample.path[-45:]
    return scene, panel, f"{index}: {tail}", labels


def _distinct_boxes(encoder: Encoder, labels: Labels) -> tuple[Floats, Ints]:
    boxes, classes = encoder.decode(labels)
    firsts = np.unique(np.column_stack([boxes.round(2), classes]), axis=0, return_index=True)[1]
    return boxes[firsts], classes[firsts]


def _grid_panel(scene: _Scene, grid: Grid, where: Ints, boxes: Floats, classes: Ints) -> _Panel:
    panel = _Panel(scene, dimmed=True)
    panel.lines(grid)
    centres = (where[:, 1::-1] + 0.5) * grid.stride
    for centre, anchor in zip(centres, where[:, 2], strict=True):
        panel.box(np.array([*centre, *grid.anchors[anchor]]), (255, 255, 255, 170), 1)
    for centre, box, class_id in zip(centres, boxes, classes.tolist(), strict=True):
        panel.box(np.array([*centre, grid.stride, grid.stride]), (*class_colour(class_id), 150))
        panel.box(box, class_colour(class_id), 2)
    return panel


def class_colour(class_id: int) -> Colour:
    """Light, so that black text reads on it, and never the red that marks a fault."""
    lap = class_id // len(_HUES)
    hue, strength = _HUES[(class_id + 2 * lap) % len(_HUES)] / 360, (0.7, 0.45, 0.25)[lap % 3]
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue, strength, 1))
    return red, green, blue


def _lay_out(panels: list[tuple[_Panel, str]], columns: int) -> Image.Image:
    columns, (width, height) = min(columns, len(panels)), panels[0][0].picture.size
    step_x, step_y = width + _GAP, height + _CAPTION + _GAP
    sheet = Image.new("RGB", (columns * step_x + _GAP, -(-len(panels) // columns) * step_y), _PAPER)
    for number, (panel, caption) in enumerate(panels):
        left, top = _GAP + number % columns * step_x, number // columns * step_y
        text, font = drawable(caption, caption.partition(":")[0], 13)
        strip = Image.new("RGB", (width, _CAPTION), _PAPER)
        ImageDraw.Draw(strip).text((0, _CAPTION / 2 + 1), text, _INK, font, "lm")
        sheet.paste(strip, (left, top))
        sheet.paste(panel.picture, (left, top + _CAPTION))
    return sheet
