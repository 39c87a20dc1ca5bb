"""Fits anchors to box sizes by IoU k-means, and then by a direct search on mean best IoU.

Small objects lie close together, and a coarse grid has too few cells to tell them apart. So only
the finest grid may have anchors of under two cells a side.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..geometry import Floats, shape_iou
from ..problems.errors import LabelgenError
from ..problems.wording import plural
from ..settings.specs import Anchors

_STARTS, _REFINED = 24, 4
_MOST_SIZES = 6000
_LEAST_CELLS, _SPREAD = 2, 1.2  # The second keeps anchors that no box needs from coinciding.
_MOVES = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y])


class AnchorFit(NamedTuple):
    mean_iou: float  # It is that of each box with its best anchor.
    above_half: float  # This share of the boxes has an anchor with IoU above 0.5.


def measure_fit(sizes: Floats, anchors: ArrayLike) -> AnchorFit:
    """Measure how well (A, 2) anchors fit (M, 2) box sizes, of which there is at least one."""
    shapes = np.asarray(anchors, np.float64)
    blocks = np.array_split(sizes, len(sizes) // 8192 + 1)
    best = np.concatenate([shape_iou(block, shapes).max(axis=1) for block in blocks])
    return AnchorFit(float(best.mean()), float((best > 0.5).mean()))


def fit_anchors(sizes: Floats, count: int, seed: int, strides: tuple[int, ...] = ()) -> Anchors:
    """Return `count` anchors for (M, 2) box sizes, small to large, to a tenth of a pixel.

    They will be shared equally among `strides`, which has the largest first, or is empty.
    """
    points, weights = _distinct(sizes.astype(np.float64))
    if len(points) < count:
        advice = f"use -k {len(points)} or less" if len(points) else "there is nothing to fit"
        raise LabelgenError(
            f"the boxes have only {plural(len(points), 'distinct size')},"
            f" fewer than the {count} anchors asked for: {advice}"
        )

    def score(anchors: Floats) -> float:
        return float((shape_iou(anchors, points).max(axis=0) * weights).sum())

    random = np.random.default_rng(seed)
    floors = _least_areas(count, strides)
    starts = [_k_means(points, weights, count, random) for _ in range(_STARTS)]
    starts = [_at_least(start[start.prod(axis=1).argsort()], floors) for start in starts]
    starts.sort(key=score, reverse=True)
    best = max((_refine(points, weights, start, floors) for start in starts[:_REFINED]), key=score)
    rounded = np.maximum(best.round(1), 0.1).tolist()
    return tuple(sorted(map(tuple, rounded), key=lambda size: size[0] * size[1]))


def _least_areas(count: int, strides: tuple[int, ...]) -> Floats:
    """Return the least area that each anchor may have, from the smallest anchor to the largest."""
    if not strides:
        return np.zeros(count)
    sides = _LEAST_CELLS * np.array([0, *strides[-2::-1]][: len(strides)], float)
    return np.outer(sides, _SPREAD ** np.arange(count // len(strides))).ravel() ** 2


def _at_least(anchors: Floats, areas: Floats) -> Floats:
    scaled: Floats = anchors * np.sqrt(np.maximum(areas / anchors.prod(axis=1), 1))[:, None]
    return scaled


def _distinct(sizes: Floats) -> tuple[Floats, Floats]:
    """Merge close sizes until a few thousand are left, and return them with their shares."""
    logs, cell = np.log(sizes), 1e-3
    while True:
        cells = np.rint(logs / cell).astype(np.int64)
        keys = cells[:, 0] * 2**24 + cells[:, 1]
        _, member, counts = np.unique(keys, return_inverse=True, return_counts=True)
        if len(counts) <= _MOST_SIZES:
            sums = [np.bincount(member, side, len(counts)) for side in sizes.T]
            return np.array(sums).T / counts[:, None], counts / max(len(sizes), 1)
        cell *= max(1.3, (len(counts) / _MOST_SIZES) ** 0.5)


def _k_means(points: Floats, weights: Floats, count: int, random: np.random.Generator) -> Floats:
    anchors, distance = np.empty((count, 2)), np.ones(len(points))
    for number in range(count):
        odds = weights * distance
        anchors[number] = points[random.choice(len(points), p=odds / odds.sum())]
        distance = np.minimum(distance, 1 - shape_iou(anchors[number : number + 1], points)[0])
        distance = np.maximum(distance, 1e-12)
    weighted_logs = np.log(points).T * weights
    for _ in range(40):
        member = shape_iou(anchors, points).argmax(axis=0)
        mass, before = np.bincount(member, weights, count), anchors.copy()
        sums = np.array([np.bincount(member, side, count) for side in weighted_logs]).T
        anchors[mass > 0] = np.exp(sums[mass > 0] / mass[mass > 0, None])
        if np.allclose(anchors, before, rtol=1e-3):
            break
    return anchors


def _refine(points: Floats, weights: Floats, anchors: Floats, floors: Floats) -> Floats:
    """Nudge one anchor at a time while that raises mean best IoU, in ever smaller steps."""
    anchors, step = anchors.copy(), 0.16
    fits = shape_iou(anchors, points)
    while step > 0.002:
        gained = False
        for number in range(len(anchors)):
            others = np.delete(fits, number, axis=0).max(axis=0, initial=0)
            trials = anchors[number] * np.exp(np.vstack([[0, 0], _MOVES * step]))
            trials = _at_least(trials, floors[number : number + 1])
            trial_fits = shape_iou(trials, points)
            scores = (np.maximum(trial_fits, others) * weights).sum(axis=1)
            if scores.max() > scores[0] + 1e-7:
                best = scores.argmax()
                anchors[number], fits[number], gained = trials[best], trial_fits[best], True
        if not gained:
            step /= 2
    return anchors
