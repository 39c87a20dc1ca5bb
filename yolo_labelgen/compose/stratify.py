"""`--stratify`: gives each class its share of each split, and a place in every one if it can."""

import numpy as np
from numpy.typing import NDArray

from ..checks.checked import Checked
from ..geometry import Bools, Ints, offsets_of

Group = list[tuple[int, float]]
"""Images that stay together, as each class that they have and the share of it that they hold."""


def stratify(
    table: Checked, is_free: Bools, draws: NDArray[np.uint64], shares: list[float]
) -> Ints:
    """Return the split of each free image. Images with equal `draws` stay together.

    Groups are dealt out with those of the rarest classes first, each to the split that is furthest
    behind in what the group holds. The number of images counts as one more class.
    """
    _, group_of_image, sizes = np.unique(draws[is_free], return_inverse=True, return_counts=True)
    groups, counts = _describe(table, is_free, group_of_image, sizes)
    held = [[0.0] * len(shares) for _ in counts]
    present = [[0] * len(shares) for _ in counts]
    left, chosen = list(counts), [0] * len(groups)
    weights = [1.0] * (len(counts) - 1) + [float(len(counts))]

    def need(group: Group, split: int) -> tuple[int, float]:
        urgent, behind = 0, 0.0
        for id, part in group:
            # A split that lacks a class must have it now, if the class has no groups to spare.
            if not present[id][split] and counts[id] >= len(shares):
                urgent += left[id] <= present[id].count(0)
            behind += (
                weights[id] * part * (shares[split] * (sum(held[id]) + part) - held[id][split])
            )
        return urgent, behind

    rarest = [min(counts[id] for id, _ in group) for group in groups]
    for number in sorted(range(len(groups)), key=rarest.__getitem__):
        group = groups[number]
        chosen[number] = split = max(range(len(shares)), key=lambda split: need(group, split))
        for id, part in group:
            held[id][split] += part
            present[id][split] += 1
            left[id] -= 1
    _fill_gaps(groups, chosen, present)
    return np.array(chosen, np.int64)[group_of_image]


def _describe(
    table: Checked, is_free: Bools, group_of_image: Ints, sizes: Ints
) -> tuple[list[Group], list[int]]:
    """Return the groups, and how many of them have each class."""
    width, group_of_row = len(table.class_names), np.zeros(len(is_free), np.int64)
    group_of_row[is_free] = group_of_image
    is_counted = table.boxes.kept & is_free[table.boxes.image]
    keys = group_of_row[table.boxes.image[is_counted]] * width + table.boxes.classes[is_counted]
    pairs, boxes = np.unique(keys, return_counts=True)
    group, ids = np.divmod(pairs, width)
    # A class is shared out both by its boxes and by its images.
    parts = (
        sum(n / np.bincount(ids, n)[ids] / 2 for n in (boxes, sizes[group])) if len(ids) else ids
    )
    entries = list(zip(ids.tolist(), np.asarray(parts).tolist(), strict=True))
    bounds = offsets_of(np.bincount(group, minlength=len(sizes))).tolist()
    groups = [
        [*entries[bounds[number] : bounds[number + 1]], (width, size)]
        for number, size in enumerate((sizes / len(group_of_image)).tolist())
    ]
    return groups, [*np.bincount(ids, minlength=width).tolist(), len(groups)]


def _fill_gaps(groups: list[Group], chosen: list[int], present: list[list[int]]) -> None:
    """Move a group into a split that still lacks one of its classes, if no other class needs it."""
    for number, group in enumerate(groups):
        home = chosen[number]
        rows = [present[id] for id, _ in group if sum(present[id]) >= len(present[id])]
        lacking = [row.index(0) for row in rows if 0 in row]
        if lacking and all(row[home] > 1 for row in rows):
            chosen[number] = lacking[0]
            for id, _ in group:
                present[id][home] -= 1
                present[id][lacking[0]] += 1
