"""Do the defaults help a model? Trains the example's network under each choice, with five seeds."""

import statistics
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from yolo_labelgen import Augment, Dataset, convert
from yolo_labelgen.pipeline.inspection import anchors_for
from yolo_labelgen.settings.job import make_job
from yolo_labelgen.workers.engine import no_progress
from yolo_labelgen.workers.threads import usable_cores

from .harness import print_table

SEEDS, EPOCHS = 5, 30


def train_once(folder, augments, seed):
    import torch

    from examples.train_tiny import score, train

    torch.set_num_threads(1)
    dataset = Dataset(folder, "train", transform=Augment() if augments else None)
    return score(train(dataset, EPOCHS, seed), Dataset(folder, "val"))[:2]


def learning(bench):
    """Collisions, anchors and augmentation, by AP. PHOTOS must be a labelled source. Needs torch."""
    common = {"size": bench.size, "targets": "best-anchor", "split": "train=0.75,val=0.25"}
    fitted = anchors_for(make_job(bench.photos, {"size": bench.size}), 9, None, no_progress).anchors
    choices = {
        "The defaults, with `Augment()`": ({}, True),
        "`--collisions keep`": ({"collisions": "keep"}, True),
        "Fitted anchors": ({"anchors": fitted}, True),
        "No augmentation": ({}, False),
    }
    table = []
    with ProcessPoolExecutor(usable_cores(), get_context("spawn")) as pool:
        runs = {}
        for number, (name, (options, augments)) in enumerate(choices.items()):
            folder = bench.work / str(number)
            result = convert(bench.photos, folder, **common, **options)
            seeds = [pool.submit(train_once, folder, augments, seed) for seed in range(SEEDS)]
            runs[name] = result.slots.lost, seeds
        for name, (lost, seeds) in runs.items():
            ap, ap50 = zip(*(run.result() for run in seeds), strict=True)
            spreads = (f"{statistics.mean(v):.3f} ± {statistics.stdev(v):.3f}" for v in (ap50, ap))
            table.append([name, *spreads, lost])
    print_table(f"Learning, at {bench.size}", ["", "AP50", "AP", "boxes with no slot"], table)
