"""One class table for a whole source, and each box's id in it."""

from collections import Counter
from typing import Any

import numpy as np

from ..geometry import Bools
from ..problems import UsageError, excerpt, plural
from ..settings import MAX_CLASSES
from .names import check_class_count
from .source import Source
from .table import Annotations
from .tokens import UNLISTED


def number_classes(source: Source, parts: list[Annotations]) -> list[str]:
    """Fill each part's `classes`, and return the names by id."""
    own, wanted = _own_names(parts), source.wanted_classes
    count = source.settings.num_classes
    names = wanted or own
    check_class_count(max(len(own), len(names)), source.path)
    if count and (count < len(names) or (wanted and count != len(wanted))):
        raise UsageError(f"--num-classes is {count}, but there are {plural(len(names), 'name')}")
    count = count or len(names) or parts[0].class_count
    names = names + [str(id) for id in range(len(names), count or 0)]

    for part in parts:
        local = part.names or own or names
        ids = part.values[:, 0]
        extended = local == own and not wanted  # --num-classes may add ids to the source's own
        valid = _check_ids(part, len(names if extended else local))
        part.classes = np.where(valid, ids, -1).astype(np.int32)
        if local and local != names[: len(local)]:
            final = {key: id for id, key in enumerate(_keys(names))}
            renumbered = [*(final.get(key, -1) for key in _keys(local)), -1]  # -1 stays -1
            part.classes = np.array(renumbered, np.int32)[part.classes]
        _flag_unlisted(source, part, local, (valid & (part.classes < 0)) | (ids == UNLISTED))
    return names or _names_from_ids(source, parts)


def _keys(names: list[str]) -> list[tuple[str, int]]:
    """Names made distinct: Roboflow's COCO files can have two categories of one name."""
    seen: Counter[str] = Counter()
    keys = []
    for name in names:
        keys.append((name, seen[name]))
        seen[name] += 1
    return keys


def _own_names(parts: list[Annotations]) -> list[str]:
    """All parts' names, matched by name; in order of their ranks, or as first seen."""
    ranks: dict[tuple[str, int], Any] = {}
    for part in parts:
        for index, key in enumerate(_keys(part.names or [])):
            ranks.setdefault(key, part.ranks[index] if part.ranks else len(ranks))
    return [name for name, _ in sorted(ranks, key=ranks.__getitem__)]


def _check_ids(part: Annotations, count: int) -> Bools:
    """Which boxes have an id below `count`, or, where that is 0, below the limit."""
    ids = part.values[:, 0]
    whole = (ids >= 0) & (ids == np.floor(ids))
    valid: Bools = whole & (ids < (count or MAX_CLASSES))
    part.flag_boxes(
        "bad-class",
        np.flatnonzero(~whole & (ids != UNLISTED)),
        lambda box: f"class {ids[box]:g} is not a whole number from 0",
        "mend it, and see that the class stands in its column",
    )
    beyond = np.flatnonzero(whole & ~valid)
    expected = f"0 to {count - 1}" if count else f"the limit of {MAX_CLASSES:,} classes"
    advice = "mend it, or give every class with --classes or --num-classes"
    if len(beyond) and (ids[beyond] == count).all() and not (ids == 0).any():
        advice = "the ids look 1-based, and must start at 0: subtract 1 from each"
    part.flag_boxes(
        "bad-class", beyond, lambda box: f"class {ids[box]:g} is outside {expected}", advice
    )
    return valid


def _flag_unlisted(source: Source, part: Annotations, names: list[str], unlisted: Bools) -> None:
    def word(box: int) -> str:
        id = part.values[box, 0]
        return f"{'a class' if id < 0 else 'class ' + excerpt(names[int(id)])} is not in --classes"

    if source.settings.drop_unlisted:
        part.flag_boxes("unlisted", np.flatnonzero(unlisted), word, "the box was dropped")
    else:
        advice = "add it there, or use --drop-unlisted"
        part.flag_boxes("bad-class", np.flatnonzero(unlisted), word, advice)


def _names_from_ids(source: Source, parts: list[Annotations]) -> list[str]:
    """With no count given, the highest id sets it, unless it looks like a slip."""
    counts = [np.bincount(part.classes + 1, minlength=MAX_CLASSES + 1)[1:] for part in parts]
    used = np.flatnonzero(np.sum(counts, axis=0))
    highest = int(used.max(initial=0))
    unused = sorted(set(range(highest)) - set(used.tolist()))
    if unused:
        part = next(part for part in parts if (part.classes == highest).any())
        listed = ", ".join(map(str, unused[:8])) + ", ..." * (len(unused) > 8)
        found = f"the highest class is {highest}, but no box has class {listed}"
        part.flag_boxes(
            "which-classes" if highest >= 10 and 2 * len(unused) > highest else "class-gap",
            [int((part.classes == highest).argmax())],
            lambda box: found + "; the ids may be 1-based" * (unused == [0]),
            f"if that is right, give --num-classes {highest + 1} or --classes",
        )
    return [str(id) for id in range(highest + 1)]
