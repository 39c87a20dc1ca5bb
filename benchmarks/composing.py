"""Tiles beside SAHI, and a zip beside its folder."""

import shutil

import numpy as np
from PIL import Image

from . import inputs
from .harness import convert_command, print_table


def aerial(photos, folder, count, side=4096):
    """Large pictures that are patched together from the photos, with 500 small boxes each."""
    folder.mkdir()
    random, made = np.random.default_rng(0), []
    for number in range(count):
        picture = Image.new("RGB", (side, side))
        for place in range((side // 512) ** 2):
            patch = Image.open(photos[(64 * number + place) % len(photos)][0]).resize((512, 512))
            picture.paste(patch, (place % (side // 512) * 512, place // (side // 512) * 512))
        picture.save(folder / f"{number}.jpg", quality=92)
        sizes = random.uniform(10, 80, (500, 2))
        centres = random.uniform(40, side - 40, (500, 2))
        boxes = np.column_stack([random.integers(80, size=500), centres, sizes])
        made.append((folder / f"{number}.jpg", boxes))
    return made


def tiles(bench):
    """Images of 4096x4096 into tiles of 416, beside SAHI's `slice_coco`, and ten times as many."""
    large, out = aerial(inputs.labelled_photos(bench), bench.work / "large", 4), bench.work / "out"
    for count in (4, 40):
        rows = inputs.link_set(large, bench.work / str(count), count)
        inputs.write_coco(rows, bench.work / str(count) / "coco.json", width=4096, height=4096)

    def ours(count, *more):
        source = bench.work / str(count) / "coco.json"
        return bench.fresh(convert_command(source, out, "--tile", 416, *more), out)

    times = bench.medians({
        "SAHI, which writes JPEGs": bench.fresh(bench.peer("sahi", bench.work / "4/coco.json", out), out),
        "`--image-codec jpeg`": ours(4, "--image-codec", "jpeg"),
        "ten times the images": ours(40),
        "ours": ours(4),
    })  # fmt: skip
    rows = [[name, f"{t:.2f}", f"{t / times['ours']:.2f}"] for name, t in times.items()]
    print_table("Tiles", ["", "seconds", "x ours"], rows)


def zips(bench):
    """A YOLO folder beside its deflated zip, at a tenth of the count and at all of it."""
    photos, out, table = inputs.labelled_photos(bench), bench.work / "out", []
    for count in (bench.count // 10, bench.count):
        folder = bench.work / str(count)
        inputs.write_format("yolo", inputs.link_set(photos, folder, count), folder)
        (folder / "labels.txt").unlink()
        sources = {"folder": folder, "zip": shutil.make_archive(folder, "zip", folder)}
        commands = {name: convert_command(source, out) for name, source in sources.items()}
        times = bench.medians({name: bench.fresh(c, out) for name, c in commands.items()})
        table.append([count, f"{times['zip']:.2f}", f"{times['zip'] / times['folder']:.2f}"])
    print_table("A zip", ["images", "seconds", "x its folder"], table)
