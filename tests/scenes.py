"""Random true scenes, written in any format under any reading, and what a run makes of them."""

import json
import os
import shutil
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

from yolo_labelgen import DataError, Dataset, convert

NAMES = ["bird", "cat", "dog"]
SIZES = [(640, 480), (500, 375), (480, 640), (1280, 720), (320, 240)]
USUAL = {
    "lines": ("cxcywh", "image", "first", 0),
    "keras": ("xyxy", "image", "last", 0),
    "yolo": ("cxcywh", "relative", "first", 0),
    "csv": ("xyxy", "image", None, None),
    "coco": ("ltwh", "image", None, None),
    "voc": ("xyxy", "image", None, None),
    "cvat": ("xyxy", "image", None, None),
    "colabeler": ("xyxy", "image", None, None),
    "labelme": (None, "image", None, None),
    "dota": (None, "image", None, None),
}
OPTIONS = {
    "boxes": ("cxcywh", "ltwh", "xyxy"),
    "coords": ("image", "relative", "percent", "canvas"),
    "class_at": ("first", "last"),
    "first_class": (0, 1),
}


def usual_reading(format):
    return {n: value for n, value in zip(OPTIONS, USUAL[format], strict=True) if value is not None}


def wrong_readings(format):
    """Return every other reading that the format can be written in."""
    usual = usual_reading(format)
    every = (dict(zip(usual, v, strict=True)) for v in product(*map(OPTIONS.get, usual)))
    return [reading for reading in every if reading != usual]


def random_scenes(random, boxes):
    """Return each image's size, and its rows of class and corners, with up to five an image."""
    scenes, size = [], SIZES[random.integers(len(SIZES))]
    for start in range(0, boxes, 5):
        count = min(5, boxes - start)
        sides = np.exp(random.normal(-1.8, 0.7, (count, 1)) + random.normal(0, 0.3, (count, 2)))
        sides = sides.clip(0.03, 0.95)
        low = random.random((count, 2)) * (1 - sides)
        corners = np.rint(np.hstack([low, low + sides]) * np.tile(size, 2))
        scenes.append((size, np.column_stack([random.integers(3, size=count), corners])))
    return scenes


def _numbers(corners, size, reading):
    whole = {"image": size, "relative": (1, 1), "percent": (100, 100), "canvas": (416, 416)}
    low, high = corners.reshape(2, 2) / size * whole[reading["coords"]]
    pair = {"cxcywh": ((low + high) / 2, high - low), "ltwh": (low, high - low)}
    return np.concatenate(pair.get(reading.get("boxes"), (low, high))).round(6).tolist()


def _fields(rows, reading, separator):
    for id, box in rows:
        label = [id + reading["first_class"]]
        fields = label + box if reading["class_at"] == "first" else box + label
        yield separator.join(map(str, fields))


def _bndboxes(rows, tag):
    box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
    return "".join(f"<{tag}><name>{NAMES[id]}</name>{box.format(*b)}</{tag}>" for id, b in rows)


def _files(format, images, reading):
    """Return the text of each annotation file, for images given as their stems and their rows."""
    if format in ("lines", "keras"):
        separator = " " if format == "lines" else ","
        lines = (f"{n}.png {' '.join(_fields(rows, reading, separator))}\n" for n, rows in images)
        return {"labels.txt": "".join(lines), "classes.txt": "\n".join(NAMES)}
    if format == "yolo":
        labels = {f"{n}.txt": "\n".join(_fields(rows, reading, " ")) for n, rows in images}
        return labels | {"classes.txt": "\n".join(NAMES)}
    if format == "csv":
        lines = (f"{n}.png,{NAMES[id]},{str(b)[1:-1]}\n" for n, rows in images for id, b in rows)
        return {"boxes.csv": "filename,class,xmin,ymin,xmax,ymax\n" + "".join(lines)}
    if format == "coco":
        boxes = [{"image_id": n, "category_id": id, "bbox": b} for n, r in images for id, b in r]
        names = [{"id": id, "name": name} for id, name in enumerate(NAMES)]
        files = [{"id": n, "file_name": f"{n}.png"} for n, _ in images]
        return {"a.json": json.dumps({"images": files, "annotations": boxes, "categories": names})}
    if format == "cvat":
        box = '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'
        parts = (
            f'<image name="{n}.png">{"".join(box.format(NAMES[id], *b) for id, b in rows)}</image>'
            for n, rows in images
        )
        return {"annotations.xml": f"<annotations>{''.join(parts)}</annotations>"}
    return {f"{n}.{_SUFFIXES[format]}": _label_file(format, rows) for n, rows in images}


_SUFFIXES = {"voc": "xml", "colabeler": "xml", "labelme": "json", "dota": "txt"}


def _label_file(format, rows):
    if format == "voc":
        return f"<annotation>{_bndboxes(rows, 'object')}</annotation>"
    if format == "colabeler":
        return f"<doc><outputs><object>{_bndboxes(rows, 'item')}</object></outputs></doc>"
    if format == "dota":
        return "".join(
            "{0} {1} {2} {1} {2} {3} {0} {3} {4} 0\n".format(*b, NAMES[i]) for i, b in rows
        )
    shapes = [
        {"label": NAMES[id], "points": [b[:2], b[2:]], "shape_type": "rectangle"} for id, b in rows
    ]
    return json.dumps({"shapes": shapes})


def write_scenes(folder, format, scenes, reading):
    shutil.rmtree(folder, ignore_errors=True)
    os.makedirs(folder)
    images = []
    for number, (size, rows) in enumerate(scenes):
        Image.new("1", size).save(Path(folder, f"{number}.png"))
        images.append((number, [(int(r[0]), _numbers(r[1:], size, reading)) for r in rows]))
    for name, text in _files(format, images, reading).items():
        Path(folder, name).write_text(text)


def verdict(folder, out, scenes, **options):
    """Convert a folder, and tell whether the run "stopped", or was "true" or "wrong"."""
    try:
        convert(folder, out, targets="none", image_codec="jpeg", replace=True, workers=1, **options)
    except DataError:
        return "stopped"
    dataset = Dataset(out)
    for sample in map(dataset.sample, range(len(dataset))):
        rows, boxes = scenes[int(Path(sample.path).stem)][1], sample.fit.to_source(sample.boxes)
        corners = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
        names = [dataset.classes[id] for id in sample.classes]
        if (
            names != [NAMES[int(id)] for id in rows[:, 0]]
            or abs(corners - rows[:, 1:]).max() > 0.01
        ):
            return "wrong"
    return "true" if len(dataset) == len(scenes) else "wrong"
