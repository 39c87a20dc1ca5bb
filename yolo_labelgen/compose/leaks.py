"""Finds different files with the same bytes. Across splits, they leak answers into validation."""

import numpy as np

from ..checks.checked import Checked
from ..geometry import is_repeated
from ..problems.findings import Finding


def identical_images(table: Checked, within_splits: bool) -> list[Finding]:
    """Report the copies that lie in different splits, and if asked, those in the same one too."""
    images, rows = table.images, np.flatnonzero(table.images.kept)
    if not within_splits and len(set(images.splits.tolist())) < 2:
        return []
    copies = rows[is_repeated(images.info["digest"][rows])]
    firsts: dict[int, dict[str, int]] = {}
    within, across = dict[int, int](), dict[int, int]()
    for row, key in zip(copies.tolist(), images.info["digest"][copies].tolist(), strict=True):
        by_split = firsts.setdefault(key, {})
        others = [first for first in by_split.values() if images.files[first] != images.files[row]]
        if elsewhere := [first for first in others if images.splits[first] != images.splits[row]]:
            across[row] = elsewhere[0]
        elif others and within_splits:
            within[row] = others[0]
        by_split.setdefault(images.splits[row], row)

    def report(kind: str, twins: dict[int, int], advice: str) -> Finding:
        own, other = list(twins), list(twins.values())
        message = "{path:quoted} ({split}) is identical to {twin:quoted} ({twins_split})"
        return table.about_images(
            kind, own, message, advice,
            split=images.splits[own], twin=images.paths[other], twins_split=images.splits[other],
        )  # fmt: skip

    leak = "scores will be too good: remove one, or split anew with --split"
    return [
        report("identical-images", within, "remove one"),
        report("identical-across-splits", across, leak),
    ]
