"""Inputs for the benchmarks, made from a folder of photos and a seed."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from yolo_labelgen import DataError, Dataset, convert


def labelled_photos(bench):
    """(path, rows of class, cx, cy, w, h): the folder's own labels, or else made-up ones."""
    out = bench.work / "own"
    try:
        splits = convert(bench.photos, out, size=32, targets="none").splits
        samples = [d.sample(i) for d in (Dataset(out, s) for s in splits) for i in range(len(d))]
        photos = [
            (bench.photos / s.path, np.column_stack([s.classes % 80, s.fit.to_source(s.boxes)]))
            for s in samples
        ]
        if all(path.is_file() for path, _ in photos):
            return photos
    except DataError:
        pass
    return with_boxes(
        sorted(p for p in bench.photos.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
    )


def random_boxes(random, size, count, classes=80):
    """Sizes spread as in photos of everyday scenes: many small, a few large."""
    sides = np.exp(random.normal(-2.2, 0.9, (count, 1)) + random.normal(0, 0.35, (count, 2)))
    sides = sides.clip(0.01, 0.98)
    centres = sides / 2 + random.random((count, 2)) * (1 - sides)
    return np.column_stack([random.integers(classes, size=count), centres * size, sides * size])


def upright_size(path):
    with Image.open(path) as image:
        return ImageOps.exif_transpose(image).size


def with_boxes(paths, count=7, classes=80):
    random = np.random.default_rng(0)
    return [(path, random_boxes(random, upright_size(path), count, classes)) for path in paths]


def redrawn(photos, folder, size, suffix=".jpg", **options):
    """Copies at another size, or in another format, with made-up boxes."""
    folder.mkdir(parents=True)
    paths = [folder / f"{number}{suffix}" for number in range(len(photos))]
    for (source, _), path in zip(photos, paths, strict=True):
        with Image.open(source) as image:
            upright = ImageOps.exif_transpose(image).convert("RGB")
        (upright.resize(size) if size else upright).save(path, **{"quality": 92} | options)
    return with_boxes(paths)


def link_set(photos, folder, count):
    """`count` files that repeat the photos, and their line file."""
    (folder / "images").mkdir(parents=True)
    rows = []
    for number in range(count):
        source, boxes = photos[number % len(photos)]
        path = folder / "images" / f"{number:07d}{Path(source).suffix.lower()}"
        if number < len(photos):
            shutil.copyfile(source, path)
        else:
            os.link(rows[number % len(photos)][0], path)
        rows.append((path, boxes))
    write_lines(rows, folder / "labels.txt")
    return rows


def write_lines(rows, file):
    texts = {}
    with open(file, "w") as stream:
        for path, boxes in rows:
            if id(boxes) not in texts:
                texts[id(boxes)] = "".join(
                    f" {c:.0f} {x:.2f} {y:.2f} {w:.2f} {h:.2f}" for c, x, y, w, h in boxes
                )
            stream.write(f"{path}{texts[id(boxes)]}\n")


def write_coco(rows, file, points=0, **size):
    """With `points`, each box has a polygon of that many, as COCO's own files have."""
    images, annotations, polygon = [], [], [[123.45, 67.89] * points] if points else []
    for number, (path, boxes) in enumerate(rows):
        images.append({"id": number, "file_name": Path(path).name, **size})
        for c, x, y, w, h in boxes.tolist():
            annotations.append({
                "segmentation": polygon, "area": round(w * h, 4), "iscrowd": 0, "image_id": number,
                "bbox": [round(v, 2) for v in (x - w / 2, y - h / 2, w, h)],
                "category_id": int(c), "id": len(annotations),
            })  # fmt: skip
    categories = [{"id": number, "name": f"c{number:02d}"} for number in range(80)]
    file.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )


def _corners(boxes):
    return [
        (int(c), x - w / 2, y - h / 2, x + w / 2, y + h / 2) for c, x, y, w, h in boxes.tolist()
    ]


def _each(template, boxes, separator=""):
    return separator.join(template.format(*row) for row in _corners(boxes))


def _fractions(boxes, size):
    return boxes / [1, *size, *size]


_BNDBOX = (
    "<name>c{:02d}</name><bndbox><xmin>{:.2f}</xmin><ymin>{:.2f}</ymin><xmax>{:.2f}</xmax>"
    "<ymax>{:.2f}</ymax></bndbox>"
)
_SIZE = "<size><width>{}</width><height>{}</height></size>"
_SHAPE = '{{"label": "c{:02d}", "points": [[{:.2f}, {:.2f}], [{:.2f}, {:.2f}]], "shape_type": "rectangle"}}'
_CVAT_BOX = (
    '<box label="c{:02d}" occluded="0" xtl="{:.2f}" ytl="{:.2f}" xbr="{:.2f}" ybr="{:.2f}"/>\n'
)

# Each has a file's name, in which * is the image's stem, and the text for an image, named @.
WRITERS = {
    "keras": ("keras.txt", lambda boxes, size: "images/@" + _each(" {1:.2f},{2:.2f},{3:.2f},{4:.2f},{0}", boxes) + "\n"),
    "yolo": ("labels/*.txt", lambda boxes, size: "".join("{:.0f} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(*row) for row in _fractions(boxes, size))),
    "voc": ("Annotations/*.xml", lambda boxes, size: "<annotation><filename>@</filename>" + _SIZE.format(*size) + _each(f"<object>{_BNDBOX}</object>\n", boxes) + "</annotation>"),
    "colabeler": ("annotations/*.xml", lambda boxes, size: "<doc><outputs><object>" + _each(f"<item>{_BNDBOX}</item>\n", boxes) + "</object></outputs></doc>"),
    "dota": ("labelTxt/*.txt", lambda boxes, size: _each("{1:.1f} {2:.1f} {3:.1f} {2:.1f} {3:.1f} {4:.1f} {1:.1f} {4:.1f} c{0:02d} 0\n", boxes)),
    "labelme": ("Labels/*.json", lambda boxes, size: f'{{"shapes": [{_each(_SHAPE, boxes, ",")}], "imagePath": "@", "imageWidth": {size[0]}, "imageHeight": {size[1]}}}'),
    "csv": ("boxes.csv", lambda boxes, size: _each("@,,c{0:02d},,{1:.6f},{3:.6f},{2:.6f},{4:.6f}\n", _fractions(boxes, size))),
    "cvat": ("cvat.xml", lambda boxes, size: f'<image name="@" width="{size[0]}" height="{size[1]}">\n{_each(_CVAT_BOX, boxes)}</image>\n'),
}  # fmt: skip
_AROUND = {
    "csv": "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax\n{}",
    "cvat": "<annotations>\n{}</annotations>",
}


def write_format(format, rows, folder):
    """Write the set that `link_set` made in another format, and return its SOURCE."""
    (name, text_of), texts, parts = WRITERS[format], {}, []
    source = folder / name.partition("/")[0]
    if "*" in name:
        source.mkdir()
    for path, boxes in rows:
        if id(boxes) not in texts:
            texts[id(boxes)] = text_of(boxes, upright_size(path))
        parts.append(texts[id(boxes)].replace("@", path.name))
        if "*" in name:
            (folder / name.replace("*", path.stem)).write_text(parts.pop())
    if "*" not in name:
        source.write_text(_AROUND.get(format, "{}").format("".join(parts)))
    return source
