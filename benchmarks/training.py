"""What a training run uses: the reader, the encoder and fitted anchors."""

import sys
from functools import partial

import numpy as np

from yolo_labelgen import Dataset, Encoder, convert
from yolo_labelgen.geometry import shape_iou
from yolo_labelgen.targets.anchors import fit_anchors, measure_fit

from . import inputs
from .harness import print_table, reported, run, seconds
from .peers import loop_labels

READ = """
import sys, time, numpy as np
from benchmarks.peers import print_time_each
from yolo_labelgen import Dataset
dataset = Dataset(sys.argv[1])
if sys.argv[2] == "items":
    print_time_each(dataset.__getitem__, len(dataset))
for _ in range(2 * (sys.argv[2] != "items")):
    began = time.perf_counter()
    if sys.argv[2] == "batches":
        for batch in dataset.batches(32):
            pass
    else:
        for _ in range(len(dataset) // 32):
            batch = np.empty(32 * (416 * 416 * 3 + 10647 * 85 * 4), np.uint8)
            batch.fill(0)
    print((time.perf_counter() - began) / len(dataset))
"""


def read(bench):
    """One process, 80 classes, shuffled."""
    work, labels = bench.work, bench.work / "set" / "labels.txt"
    inputs.link_set(inputs.labelled_photos(bench), work / "set", min(bench.count, 2048))
    for name, options in {
        "raw": {},
        "none": {"targets": "none"},
        "jpeg": {"image_codec": "jpeg"},
    }.items():
        convert(labels, work / name, num_classes=80, coords="image", **options)
    for peer in ("usual", "litdata"):
        run(bench.peer(peer, labels, work / peer))
    commands = {
        "`ds[i]`": [sys.executable, "-c", READ, work / "raw", "items"],
        "Pillow and loops, on the fly": bench.peer("read_on_the_fly", labels),
        "h5py on the usual script's file": bench.peer("read_usual", labels, work / "usual"),
        "`batches(32)`": [sys.executable, "-c", READ, work / "raw", "batches"],
        "clearing a batch's memory": [sys.executable, "-c", READ, work / "raw", "clear"],
        "`ds[i]`, `--targets none`": [sys.executable, "-c", READ, work / "none", "items"],
        "LitData, the same pixels": bench.peer("read_litdata", labels, work / "litdata"),
        "`ds[i]`, `--image-codec jpeg`": [sys.executable, "-c", READ, work / "jpeg", "items"],
    }
    times = bench.medians({name: partial(reported, command) for name, command in commands.items()})
    rows = [[n, f"{t * 1000:.3f}", f"{t / times['`ds[i]`']:.1f}"] for n, t in times.items()]
    print_table("Reading", ["", "ms a sample", "x `ds[i]`"], rows)


def encode(bench):
    """`Encoder.encode` beside a plain all-anchors loop."""
    random, table = np.random.default_rng(0), []
    for count in (7, 100):
        scenes = [inputs.random_boxes(random, (416, 416), count) for _ in range(100)]
        lists = [scene.tolist() for scene in scenes]
        arrays = [(scene[:, 1:].astype("f4"), scene[:, 0].astype("i4")) for scene in scenes]

        def plain(lists=lists):
            for scene in lists:
                loop_labels(scene)

        def ours(encoder, arrays=arrays):
            for boxes, classes in arrays:
                encoder.encode(boxes, classes)

        schemes = ("all-anchors", "best-anchor", "keras-yolo3")
        jobs = {"plain loop": plain} | {s: partial(ours, Encoder(80, targets=s)) for s in schemes}
        times = bench.medians({name: partial(seconds, job, 5) for name, job in jobs.items()})
        table += [
            [count, n, f"{t * 1e4:.0f}", f"{times['plain loop'] / t:.2f}"] for n, t in times.items()
        ]
    print_table("Encoding", ["boxes", "", "µs an image", "x as fast as the loop"], table)


def plain_k_means(sizes, seed):
    """Random starts, IoU as the distance, and the median as the centre, to convergence."""
    anchors, members = sizes[np.random.default_rng(seed).choice(len(sizes), 9, replace=False)], None
    for _ in range(300):
        nearest = shape_iou(sizes, anchors).argmax(axis=1)
        if np.array_equal(nearest, members):
            break
        members = nearest
        for number in set(members.tolist()):
            anchors[number] = np.median(sizes[members == number], axis=0)
    return anchors


def anchors(bench):
    """Fitted anchors beside the best of ten plain runs. The folder must hold labels."""
    out = bench.work / "anchors"
    splits = convert(bench.photos, out, targets="none", image_codec="jpeg").splits
    datasets = [Dataset(out, split) for split in splits]
    sizes = np.concatenate([d.sample(i).boxes[:, 2:] for d in datasets for i in range(len(d))])
    plain = max(
        measure_fit(sizes, plain_k_means(sizes.astype(float), seed)).mean_iou for seed in range(10)
    )
    ours = [measure_fit(sizes, fit_anchors(sizes, 9, seed)).mean_iou for seed in range(3)]
    million = inputs.random_boxes(np.random.default_rng(0), (416, 416), 1_000_000)[:, 3:]
    taken = seconds(lambda: fit_anchors(million, 9, 0))
    print_table(
        f"Anchors for {len(sizes):,} boxes",
        ["best of ten plain runs", "ours, worst of three seeds", "seconds for a million boxes"],
        [[f"{plain:.4f}", f"{min(ours):.4f}", f"{taken:.1f}"]],
    )
