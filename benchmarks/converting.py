"""`convert` beside the decode floor and the peers."""

import json
import os
import sys

import h5py
import numpy as np
from PIL import Image, ImageOps

from yolo_labelgen import Dataset

from . import inputs
from .harness import OURS, convert_command, in_python, output_of, print_table, run
from .reviewing import selections

CHECKS = """
import sys, time
from yolo_labelgen.pipeline import prepare
from yolo_labelgen.settings.job import make_job
from yolo_labelgen.workers.engine import Engine, no_progress
job = make_job(sys.argv[1], {"num_classes": 80})
sources = prepare.read_sources(job, None, 1)
scan = prepare.scan_sources(sources, Engine(1, no_progress, None))
began = time.perf_counter()
prepare.prepare(job, sources, scan)
print(time.perf_counter() - began)
"""
PEERS = ("floor", "litdata", "img2dataset", "usual")


def race(bench, labels, ours, peers=PEERS):
    out = bench.work / "theirs"
    contenders = {name: bench.fresh(bench.peer(name, labels, out), out) for name in peers}
    return bench.medians(contenders | ours)


def peers(bench):
    """The headline: default options, 80 classes, checksums and fsync included."""
    folder, out = bench.work / "set", bench.work / "ours"
    rows = inputs.link_set(inputs.labelled_photos(bench), folder, bench.count)
    labels = folder / "labels.txt"
    call = "import sys, yolo_labelgen as y\n"
    call += "y.convert(*sys.argv[1:], num_classes=80, coords='image')"
    times = race(bench, labels, {
        "convert() from Python": bench.fresh([sys.executable, "-c", call, labels, out], out),
        "convert": bench.fresh(convert_command(labels, out), out),
    })  # fmt: skip
    print_table(
        f"{bench.count:,} photos",
        ["", "seconds", "x the floor", "x our time"],
        [
            [n, f"{t:.2f}", f"{t / times['floor']:.2f}", f"{t / times['convert']:.2f}"]
            for n, t in times.items()
        ],
    )
    stored, pixels = 0, 416 * 416 * 3
    for shard in out.glob("*.h5"):
        with h5py.File(shard) as file:
            stored += shard.stat().st_size - len(file["images"]) * pixels
    print(f"\nAll but the pixels: {stored / bench.count / 1000:.1f} kB an image.")
    print(
        f"Checking and composing: {in_python(CHECKS, labels)[0] / times['convert']:.1%} of a run."
    )
    print(f"PSNR against Pillow's bicubic: {mean_psnr(Dataset(out), rows[:256]):.1f} dB.")


def mean_psnr(dataset, rows):
    figures = []
    for index, (path, _) in enumerate(rows):
        sample, image = dataset.sample(index), ImageOps.exif_transpose(Image.open(path))
        scale_x, scale_y, left, top = sample.fit
        width, height = round(image.width * scale_x), round(image.height * scale_y)
        reference = np.asarray(image.convert("RGB").resize((width, height), Image.BICUBIC), float)
        error = np.mean((sample.image[int(top) :, int(left) :][:height, :width] - reference) ** 2)
        figures.append(10 * np.log10(255**2 / max(error, 0.01)))
    return np.mean(figures)


def kinds(bench):
    """Other kinds of input, made from the photos."""
    photos, work, n = inputs.labelled_photos(bench), bench.work, bench.count
    paths = [path for path, _ in photos]
    cases = {  # photos, how many, classes
        "ten images": lambda: (photos, 10, 80),
        "PNG": lambda: (inputs.redrawn(photos[:64], work / "png", None, ".png"), n // 4, 80),
        "thumbnails, 96x72": lambda: (inputs.redrawn(photos, work / "small", (96, 72)), n, 80),
        "1080p": lambda: (inputs.redrawn(photos[:32], work / "hd", (1920, 1080)), n // 4, 80),
        "12 MP, progressive": lambda: (
            inputs.redrawn(photos[:6], work / "large", (4032, 3024), progressive=True),
            n // 64, 80),
        "300 boxes": lambda: (inputs.with_boxes(paths, 300), n // 4, 80),
        "2 classes": lambda: (inputs.with_boxes(paths, classes=2), n // 4, 2),
        "1,200 classes": lambda: (inputs.with_boxes(paths, classes=1200), n // 4, 1200),
    }  # fmt: skip
    table = []
    for number, (name, make) in enumerate(cases.items()):
        (chosen, count, classes), folder, out = make(), work / f"kind{number}", work / "ours"
        inputs.link_set(chosen, folder, max(count, 2))
        command = convert_command(folder / "labels.txt", out, classes=classes)
        times = race(bench, folder / "labels.txt", {"ours": bench.fresh(command, out)}, PEERS[:3])
        ours = times["ours"]
        ratios = [ours / times["floor"], times["litdata"] / ours, times["img2dataset"] / ours]
        table.append([name, count, *(f"{value:.2f}" for value in (ours, *ratios))])
    print_table(
        "Kinds of input",
        ["", "images", "seconds", "x the floor", "LitData x ours", "img2dataset x ours"],
        table,
    )


def options(bench):
    """Each source format, scheme and codec, the other commands, and reruns."""
    folder, out = bench.work / "set", bench.work / "ours"
    rows = inputs.link_set(inputs.labelled_photos(bench), folder, bench.count)
    labels, sources = folder / "labels.txt", {"coco": folder / "coco.json"}
    inputs.write_coco(rows, sources["coco"], points=24)
    sources |= {name: inputs.write_format(name, rows, folder) for name in ("keras", "yolo", "voc")}
    schemes = ("best-anchor", "best-per-grid", "keras-yolo3", "paddledetection", "none")
    variants = [
        *(("--targets", s) for s in schemes),
        ("--image-codec", "jpeg"),
        ("--shard-size", "1000000"),
        ("--split", "train=0.9,val=0.1", "--stratify"),
    ]
    anchors = "9,12 15,29 32,22 29,60 61,44 58,118 115,89 155,197 372,325"

    def fresh(source, *extra):
        return bench.fresh(convert_command(source, out, *extra), out)

    times = bench.medians({
        **{f"{name} source": fresh(source) for name, source in sources.items()},
        **{" ".join(variant): fresh(labels, *variant) for variant in variants},
        "defaults": fresh(labels),
        "rerun, nothing changed": lambda: run(convert_command(labels, out)),
        "rerun, new anchors": lambda: run(convert_command(labels, out, "--anchors", anchors)),
        "verify": lambda: run([*OURS, "verify", out]),
        "check": lambda: run([*OURS, "check", *convert_command(labels, out)[4:]]),
        "anchors": lambda: run([*OURS, "anchors", labels, *convert_command(labels, out)[7:]]),
    })  # fmt: skip
    rows = [[name, f"{t:.2f}", f"{t / times['defaults']:.2f}"] for name, t in times.items()]
    print_table(f"Options and reruns, {bench.count:,} photos", ["", "seconds", "x defaults"], rows)


ENGINE = """
import sys, yolo_labelgen
from yolo_labelgen.workers import engine
engine._TASKS_FOR_A_PROCESS = int(sys.argv[3])
yolo_labelgen.convert(*sys.argv[1:3], size=int(sys.argv[4]), num_classes=80, coords="image")
"""


def engines(bench):
    """Threads beside processes, on long runs of photos and of thumbnails."""
    photos, out, table = inputs.labelled_photos(bench), bench.work / "out", []
    small = inputs.redrawn(photos, bench.work / "small", (96, 72))
    for name, chosen, count, size in [
        ("photos", photos, 8192, 416),
        ("thumbnails", small, 32768, 64),
    ]:
        inputs.link_set(chosen, bench.work / name, count)
        command = [sys.executable, "-c", ENGINE, bench.work / name / "labels.txt", out]
        ways = {"threads": 10**6, "processes": 16}
        times = bench.medians({w: bench.fresh([*command, n, size], out) for w, n in ways.items()})
        table.append(
            [f"{count:,} {name} at {size}", f"{times['threads'] / times['processes']:.2f}"]
        )
    print_table("Engines", ["", "threads' time over processes'"], table)


SCALE = """
import resource, sys, time, yolo_labelgen
result = yolo_labelgen.convert(sys.argv[1], sys.argv[2], size=64, num_classes=80, coords="image")
print(result.seconds, sum(resource.getrusage(resource.RUSAGE_SELF)[:2]))
"""


def scale(bench):
    """A million small images at --size 64. Needs 20 GB of disk."""
    photos, work = inputs.labelled_photos(bench), bench.work
    inputs.link_set(photos, work / "set", bench.count)
    before = os.times()
    run(convert_command(work / "set" / "labels.txt", work / "photos"))
    photo_cpu = (sum(os.times()[2:4]) - sum(before[2:4])) / bench.count

    small = inputs.redrawn(photos[:256], work / "small", (96, 72))
    rows, table = inputs.link_set(small * -(-32 // len(small)), work / "many", 1_000_000), []
    for count in (100_000, 1_000_000):
        inputs.write_lines(rows[:count], work / "many.txt")
        seconds, cpu, peak = in_python(SCALE, work / "many.txt", work / f"out{count}")
        serial = f"{cpu / count / photo_cpu:.2%}"
        table.append([f"{count:,}", f"{seconds / count * 1e6:.0f}", f"{peak:.0f}", serial])
    print_table(
        "Scale", ["images", "µs an image", "main process, MB", "its CPU, of as many photos'"], table
    )

    selections(bench, work / "out1000000")
    assert json.loads(output_of([*OURS, "show", work / "out1000000", "--json"]))["images"] == 10**6
    run(convert_command("sample_data/labels.txt", work / "sample"))
    shows = {n: lambda n=n: run([*OURS, "show", work / n]) for n in ("sample", "out1000000")}
    times = bench.medians(shows, repeats=5)
    ratio = times["out1000000"] / times["sample"]
    print(f"\n`show` on a million images takes {ratio:.2f}x `show` on the sample.")
