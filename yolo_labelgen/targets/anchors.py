"""Anchors fitted to box sizes: IoU k-means, then a direct search on mean best IoU."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..geometry import Floats, shape_iou
from ..problems import LabelgenError, plural
from ..settings import Anchors

_STARTS, _REFINED = 24, 4
_MOST_SIZES = 6000
_MOVES = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y])


class AnchorFit(NamedTuple):
    mean_iou: float  # of each box with its best anchor
    above_half: float  # the share of boxes whose best anchor has IoU above 0.5


def measure_fit(sizes: Floats, anchors: ArrayLike) -> AnchorFit:
    """How well (A, 2) anchors fit (M, 2) box sizes, M >= 1."""
    shapes = np.asarray(anchors, np.float64)
    blocks = np.array_split(sizes, len(sizes) // 8192 + 1)
    best = np.concatenate([shape_iou(block, shapes).max(axis=1) for block in blocks])
    return AnchorFit(float(best.mean()), float((best > 0.5).mean()))


def fit_anchors(sizes: Floats, count: int, seed: int) -> Anchors:
    """`count` anchors for (M, 2) box sizes, small to large, to a tenth of a pixel."""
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
    starts = [_k_means(points, weights, count, random) for _ in range(_STARTS)]
    starts.sort(key=score, reverse=True)
    best = max((_refine(points, weights, start) for start in starts[:_REFINED]), key=score)
    rounded = np.maximum(best.round(1), 0.1).tolist()
    return tuple(sorted(map(tuple, rounded), key=lambda size: size[0] * size[1]))


def _distinct(sizes: Floats) -> tuple[Floats, Floats]:
    """A few thousand sizes and their shares, merging the closest, so that any set fits quickly."""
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


def _refine(points: Floats, weights: Floats, anchors: Floats) -> Floats:
    """Nudge one anchor at a time while that raises mean best IoU, in ever smaller steps."""
    anchors, step = anchors.copy(), 0.16
    fits = shape_iou(anchors, points)
    while step > 0.002:
        gained = False
        for number in range(len(anchors)):
            others = np.delete(fits, number, axis=0).max(axis=0, initial=0)
            trials = anchors[number] * np.exp(np.vstack([[0, 0], _MOVES * step]))
            trial_fits = shape_iou(trials, points)
            scores = (np.maximum(trial_fits, others) * weights).sum(axis=1)
            if scores.max() > scores[0] + 1e-7:
                best = scores.argmax()
                anchors[number], fits[number], gained = trials[best], trial_fits[best], True
        if not gained:
            step /= 2
    return anchors
