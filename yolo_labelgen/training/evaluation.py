"""`evaluate`: scores detections against a dataset's boxes, as the COCO benchmark does."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..geometry import Floats, Ints, from_xyxy, run_of_item, to_xyxy
from ..problems.errors import UsageError
from ..targets.encoder import as_boxes
from .dataset import Dataset

_MOST_DETECTIONS = 100  # COCO counts so many of a class on an image. A crowded set gets more.


class ClassScore(NamedTuple):
    ap: float
    ap50: float
    boxes: int


class Scores(NamedTuple):
    ap: float  # It is the mean over IoU 0.5 to 0.95, and over the classes that have a box.
    ap50: float
    classes: dict[str, ClassScore]  # It has those classes by name.


def evaluate(
    dataset: Dataset, detections: Iterable[tuple[ArrayLike, ArrayLike, ArrayLike]]
) -> Scores:
    """Score one result of `detect` for each sample, in the dataset's order and in canvas pixels."""
    if dataset.transform is not None:
        raise UsageError(
            "evaluate compares with the stored boxes: give a Dataset with no transform"
        )
    results = [_checked(*found, len(dataset.classes)) for found in detections]
    if len(results) != len(dataset):
        raise UsageError(f"there are {len(dataset)} samples, but {len(results)} detect results")
    boxes, classes, offsets = dataset.stored.all_boxes()
    if not len(boxes):
        raise UsageError("the dataset has no box to score against")
    truth = _annotations(run_of_item(offsets), boxes, classes, np.ones(len(boxes)))
    image = np.repeat(np.arange(len(results)), [len(ids) for _, ids, _ in results])
    found = _annotations(image, *map(np.concatenate, zip(*results, strict=True)))

    ids, counts = np.unique(classes, return_counts=True)
    most = max(_MOST_DETECTIONS, 2 * int(np.diff(offsets).max()))
    precision = _precision(truth, found, len(dataset), ids.tolist(), most)
    by_class = {
        dataset.classes[id]: ClassScore(float(own.mean()), float(own[0].mean()), int(count))
        for id, count, own in zip(ids, counts, np.moveaxis(precision, 2, 0), strict=True)
    }
    return Scores(float(precision.mean()), float(precision[0].mean()), by_class)


def _checked(
    boxes: ArrayLike, scores: ArrayLike, classes: ArrayLike, count: int
) -> tuple[Any, ...]:
    array, values, ids = as_boxes(boxes, np.float64), np.ravel(scores), np.ravel(classes)
    is_sound = len(array) == len(values) == len(ids) and np.isfinite(array).all()
    if not (is_sound and np.isfinite(values).all() and np.isin(ids, range(count)).all()):
        raise UsageError(
            "each detect result must have finite boxes, scores and class ids, in that order"
        )
    return array, ids.astype(int), values


def _annotations(image: Ints, boxes: Floats, classes: Ints, scores: Floats) -> list[dict[str, Any]]:
    ltwh = from_xyxy(to_xyxy(boxes.astype(np.float64)), "ltwh").tolist()
    rows = zip(image.tolist(), ltwh, classes.tolist(), scores.tolist(), strict=True)
    return [
        {"id": number, "image_id": at, "category_id": id, "bbox": box, "score": score}
        | {"area": box[2] * box[3], "iscrowd": 0}
        for number, (at, box, id, score) in enumerate(rows, 1)
    ]


def _precision(
    truth: list[Any], found: list[Any], images: int, ids: list[int], most: int
) -> Floats:
    """Return the evaluator's precision by IoU threshold, recall and class."""
    try:
        from faster_coco_eval import COCO, COCOeval_faster
    except ImportError:
        raise UsageError("evaluate needs the eval extra: pip install faster-coco-eval") from None

    shared = {
        "images": [{"id": n} for n in range(images)],
        "categories": [{"id": id} for id in ids],
    }
    sets = (COCO(shared | {"annotations": rows}) for rows in (truth, found))
    evaluator = COCOeval_faster(*sets, "bbox", print_function=lambda *text: None)
    evaluator.params.maxDets = [most]
    evaluator.params.areaRng, evaluator.params.areaRngLbl = [[0, np.inf]], ["all"]
    evaluator.evaluate()
    evaluator.accumulate()
    precision: Floats = evaluator.eval["precision"][:, :, :, 0, 0]
    return precision
