"""Reading sources, and start-up."""

import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from . import inputs
from .harness import in_python, print_table, reported, run

READ = """
import sys, time, lxml.etree
from yolo_labelgen.problems.findings import Findings
from yolo_labelgen.settings.specs import SourceOptions
from yolo_labelgen.sources import annotations, files, formats, read
path, name, boxes = sys.argv[1:]
source, format = files.Source(path, SourceOptions(), None, False), formats.get_format(name)
began = time.perf_counter()
if name in ("coco", "lines"):  # These stand beside parsers that resolve no path.
    builder = annotations.Builder(format.usual, source.options)
    builder.begin(path)
    sys.modules[format.read.__module__].parse(source, path, builder)
    table = builder.build(Findings())
else:
    table = read.read_annotations(source, name, [path], Findings())
print(time.perf_counter() - began)
assert table.usable_boxes().sum() == int(boxes)
"""
SPLIT_AND_FLOAT = """
import sys, time
began = time.perf_counter()
for line in open(sys.argv[1]):
    list(map(float, line.split()[1:]))
print(time.perf_counter() - began)
"""


def _rows(boxes, each, folder=Path("images")):
    random = np.random.default_rng(0)
    scenes = [inputs.random_boxes(random, (640, 480), each) for _ in range(1000)]
    return [(folder / f"{n:012d}.jpg", scenes[n % 1000]) for n in range(boxes // each)]


def _compare(bench, name, file, format, boxes, reference):
    peaks = []

    def ours():
        seconds, peak = in_python(READ, file, format, boxes)
        peaks.append(peak)
        return seconds

    times = bench.medians({"ours": ours} | ({"other": reference} if reference else {}))
    ratio = f"{times['other'] / times['ours']:.2f}" if reference else ""
    return [name, f"{boxes:,}", f"{times['ours'] / boxes * 1e6:.2f}", ratio, f"{max(peaks):.0f}"]


HEADER = ["", "boxes", "µs a box", "x as fast as the reference", "peak MB"]


def parse(bench):
    """COCO JSON beside globox, and line files beside `str.split` and `float`."""
    table, file = [], bench.work / "coco.json"
    for boxes, points in ((182_000, 24), (1_820_000, 24), (700_000, 0)):
        inputs.write_coco(_rows(boxes, 7), file, points, width=640, height=480)
        globox = partial(reported, bench.peer("parse_globox", file, "coco"))
        name = f"COCO, {'with' if points else 'no'} polygons"
        table.append(_compare(bench, name, file, "coco", boxes, boxes < 10**6 and globox))
    file = bench.work / "labels.txt"
    for boxes, each in ((1_001_000, 7), (10_010_000, 7), (1_000_000, 1)):
        inputs.write_lines(_rows(boxes, each), file)
        plain = lambda: in_python(SPLIT_AND_FLOAT, file)[0]  # noqa: E731
        table.append(_compare(bench, f"lines, {each} a line", file, "lines", boxes, plain))
    print_table("Parsing", HEADER, table)


def formats(bench):
    """The other formats, with their images paired or found, beside globox where it reads them."""
    table, photo = [], bench.work / "photo.jpg"
    Image.new("RGB", (640, 480)).save(photo)
    for images in (5_000, 50_000):
        folder = bench.work / str(images)
        rows = inputs.link_set([(photo, b) for _, b in _rows(7000, 7)], folder, images)
        for format in inputs.WRITERS:
            source = inputs.write_format(format, rows, folder)
            has_peer = format in ("csv", "cvat", "labelme", "voc") and images == 5_000
            globox = has_peer and partial(reported, bench.peer("parse_globox", source, format))
            table.append(_compare(bench, format, source, format, 7 * images, globox))
            shutil.rmtree(source) if source.is_dir() else source.unlink()
    print_table("Formats", HEADER, sorted(table, key=lambda row: row[0]))


def startup(bench):
    """`--help` beside importing click."""
    tool = shutil.which("yolo-labelgen", path=Path(sys.executable).parent)
    commands = {
        "import click": [sys.executable, "-c", "import click"],
        "--help": [tool, "--help"],
        "convert --help": [tool, "convert", "--help"],
    }
    times = bench.medians({name: partial(run, command) for name, command in commands.items()}, 10)
    rows = [[n, f"{t * 1000:.0f}", f"{t / times['import click']:.2f}"] for n, t in times.items()]
    print_table("Start-up", ["", "ms", "x import click"], rows)
