"""Parsing, and start-up."""

import shutil
import sys
from pathlib import Path

import numpy as np

from . import inputs
from .harness import in_python, print_table, reported, run

PARSE = """
import sys, time
from yolo_labelgen.problems import Findings
from yolo_labelgen.settings import Settings
from yolo_labelgen.sources import coco, lines, source, tokens
given = source.Source(sys.argv[1], Settings(), Findings())
began = time.perf_counter()
if given.path.endswith(".json"):
    table = coco.parse(given, given.path)
else:
    table = lines.parse(given, given.path, tokens.ClassTokens(None, False))
print(time.perf_counter() - began)
assert len(table.values) == int(sys.argv[2]) and not table.rejected
"""
SPLIT_AND_FLOAT = """
import sys, time
began = time.perf_counter()
for line in open(sys.argv[1]):
    list(map(float, line.split()[1:]))
print(time.perf_counter() - began)
"""


def _rows(boxes, each):
    random = np.random.default_rng(0)
    scenes = [inputs.random_boxes(random, (640, 480), each) for _ in range(1000)]
    return [(f"images/{n:012d}.jpg", scenes[n % 1000]) for n in range(boxes // each)]


def _compare(bench, name, file, boxes, reference):
    peaks = []

    def ours():
        seconds, peak = in_python(PARSE, file, boxes)
        peaks.append(peak)
        return seconds

    times = bench.medians({"ours": ours} | ({"other": reference} if reference else {}))
    ratio = f"{times['ours'] / times['other']:.2f}" if reference else ""
    return [
        name,
        f"{file.stat().st_size / 1e6:.0f}",
        f"{times['ours']:.2f}",
        ratio,
        f"{max(peaks):.0f}",
    ]


def parse(bench):
    """COCO JSON beside globox, and line files beside `str.split` and `float`."""
    table, file = [], bench.work / "coco.json"
    for boxes, points in ((182_000, 24), (1_820_000, 24), (700_000, 0)):
        inputs.write_coco(_rows(boxes, 7), file, points, width=640, height=480)
        globox = (lambda: reported(bench.peer("parse_globox", file))) if boxes < 10**6 else None
        name = f"COCO, {boxes:,} boxes, {'with' if points else 'no'} polygons"
        table.append(_compare(bench, name, file, boxes, globox))
    file = bench.work / "labels.txt"
    for boxes, each in ((1_001_000, 7), (10_010_000, 7), (1_000_000, 1)):
        inputs.write_lines(_rows(boxes, each), file)
        name = f"lines, {boxes:,} boxes, {each} a line"
        table.append(
            _compare(bench, name, file, boxes, lambda: in_python(SPLIT_AND_FLOAT, file)[0])
        )
    print_table("Parsing", ["", "file, MB", "seconds", "x globox or split", "peak MB"], table)


def startup(bench):
    """`--help` beside importing click."""
    tool = shutil.which("yolo-labelgen", path=Path(sys.executable).parent)
    commands = {
        "import click": [sys.executable, "-c", "import click"],
        "--help": [tool, "--help"],
        "convert --help": [tool, "convert", "--help"],
    }
    times = bench.medians(
        {name: lambda c=command: run(c) for name, command in commands.items()}, 10
    )
    rows = [[n, f"{t * 1000:.0f}", f"{t / times['import click']:.2f}"] for n, t in times.items()]
    print_table("Start-up", ["", "ms", "x import click"], rows)
