"""`show`: its page, a crowded picture, and selections."""

import sys
from functools import partial

import numpy as np

from . import inputs
from .harness import OURS, convert_command, print_table, run

READ_BOXES = """
import glob, sys, h5py
for name in glob.glob(sys.argv[1] + "/*.h5"):
    with h5py.File(name) as file:
        file["boxes"][:], file["classes"][:], file["box_offsets"][:]
"""
QUERIES = ["--class 3", "--smaller-than 2", "--name *77.jpg", "--problem no-slot"]
QUERIES += ["--problem doubled-box", "--problem odd-size", "--problem clipped"]


def selections(bench, dataset):
    """Time each kind of selection beside reading the boxes with plain h5py."""
    commands = {"h5py": [sys.executable, "-c", READ_BOXES, dataset]}
    commands |= {f"`{query}`": [*OURS, "show", dataset, *query.split()] for query in QUERIES}
    times = bench.medians({name: partial(run, command) for name, command in commands.items()})
    rows = [[name, f"{t:.2f}", f"{t / times['h5py']:.2f}"] for name, t in times.items()]
    print_table("Selections", ["", "seconds", "x h5py"], rows)


def review(bench):
    """A page of 1,000 samples beside converting them, and a picture of 100,000 boxes."""
    photos, work, out = inputs.labelled_photos(bench), bench.work, bench.work / "out"
    inputs.link_set(photos, work / "set", 1000)
    boxes = inputs.random_boxes(np.random.default_rng(0), inputs.upright_size(photos[0][0]), 10**5)
    inputs.write_lines([(photos[0][0], boxes)], work / "crowd.txt")
    run(convert_command(work / "crowd.txt", work / "crowd"))
    commands = {
        "`show --html`": [out, "--html", work / "page.html"],
        "`show --crops --save`": [out, "--crops", "--save", work / "crops.png"],
        "`show --index 0 --save`, 100,000 boxes": [work / "crowd", "--index", 0, "--save", work / "a.png"],
    }  # fmt: skip
    times = bench.medians(
        {"`convert`": bench.fresh(convert_command(work / "set" / "labels.txt", out), out)}
        | {name: partial(run, [*OURS, "show", *words]) for name, words in commands.items()}
    )
    rows = [[name, f"{t:.2f}", f"{t / times['`convert`']:.2f}"] for name, t in times.items()]
    print_table("Reviewing 1,000 photos", ["", "seconds", "x convert"], rows)
    print(f"\nThe page takes {(work / 'page.html').stat().st_size / 1e6:.1f} MB.")
