"""Augmented batches beside Ultralytics' loader."""

from yolo_labelgen import convert

from . import inputs
from .harness import in_python, print_table, reported

FEED = """
import sys, time
from yolo_labelgen import Augment, Dataset
folder, way, epochs = sys.argv[1:]
dataset = Dataset(folder, transform=Augment())
if way == "loader":
    from torch.utils.data import DataLoader, IterableDataset

    class Epochs(IterableDataset):
        def __iter__(self):
            return iter(dataset.batches(16, seed=epoch, boxes=True))

    loader = DataLoader(Epochs(), batch_size=None)
for epoch in range(int(epochs)):
    began = time.perf_counter()
    for images, labels, boxes in loader if way == "loader" else dataset.batches(16, seed=epoch, boxes=True):
        for label in labels:  # Fresh zeros cost nothing until they are read.
            label.reshape(-1)[::1024].sum()
print((time.perf_counter() - began) / len(dataset))
"""


def feed(bench):
    """Batches of 16 with default augmentation, in the second epoch. Needs torch."""
    work, count = bench.work, min(bench.count, 2048)
    rows = inputs.link_set(inputs.labelled_photos(bench), work / "set", count)
    inputs.write_format("yolo", rows, work / "set")
    inputs.write_lines(rows[: count // 4], work / "quarter.txt")
    common = {"num_classes": 80, "coords": "image"}
    convert(work / "quarter.txt", work / "quarter", **common)
    ultralytics = bench.peer("feed_ultralytics", work / "set" / "images")
    contenders = {'Ultralytics, `cache="ram"`': lambda: reported(ultralytics)}
    for codec in ("raw", "jpeg"):
        for name, scheme, way in [
            ("boxes alone", "none", "batches"),
            ("dense labels", "all-anchors", "batches"),
            ("dense labels, through a `DataLoader`", "all-anchors", "loader"),
        ]:
            out = work / f"{codec}-{scheme}"
            convert(work / "set" / "labels.txt", out, targets=scheme, image_codec=codec, **common)
            contenders[f"{codec}: {name}"] = lambda out=out, way=way: in_python(FEED, out, way, 2)[
                0
            ]
    times = bench.medians(contenders)
    theirs = next(iter(times.values()))
    table = [[name, f"{1 / t:,.0f}", f"{theirs / t:.2f}"] for name, t in times.items()]
    print_table("Feeding", ["", "samples a second", "x Ultralytics"], table)
    runs = (work / "quarter", 2), (work / "raw-all-anchors", 2), (work / "raw-all-anchors", 10)
    peaks = [f"{in_python(FEED, folder, 'batches', epochs)[1]:.0f}" for folder, epochs in runs]
    print(f"\nPeak MB for a quarter of the set, for all, and for 10 epochs: {', '.join(peaks)}.")
