"""Chooses the dataset's classes: `--map` renames them, and then `--classes` picks and orders."""

from collections import defaultdict
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np

from ..checks.checked import Checked
from ..checks.classes import distinct_keys, similarity_key
from ..geometry import Bools
from ..problems.errors import UsageError
from ..problems.findings import remark, stop
from ..problems.wording import Choice, excerpt, plural, some_of, suggestion
from ..sources.class_lists import tidy_name
from ..table import texts

_MISTYPED = 0.75  # Two names with this share of their letters in common may be meant as one.


def _renumbered(table: Checked, names: list[str], ids: list[int]) -> Checked:
    classes = np.array(ids, np.int32)[table.boxes.classes]
    boxes = replace(table.boxes, classes=classes)
    return replace(table, boxes=boxes, class_names=names, is_named=True, is_counted=True)


def _used_names(table: Checked) -> list[str]:
    """List the names that have a box, with the most frequent first."""
    counts = np.bincount(table.boxes.classes[table.boxes.kept], minlength=len(table.class_names))
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return list(dict.fromkeys(table.class_names[id] for id in order))


def rename_classes(table: Checked, renames: dict[str, str] | None) -> Checked:
    """Apply `--map`. A merged class takes the place of the first of its parts."""
    if not renames:
        return table
    renames = {tidy_name(old): tidy_name(new) for old, new in renames.items()}
    for old in renames:
        if old not in table.class_names:
            advice = suggestion(old, table.class_names)
            raise UsageError(f"--map names {excerpt(old)}, but no source has that class; {advice}")
    renamed = [renames.get(name, name) for name in table.class_names]
    place = {name: id for id, name in enumerate(dict.fromkeys(renamed))}
    return _renumbered(table, list(place), [place[name] for name in renamed])


def pick_classes(table: Checked, wanted: list[str], drops: Bools, is_accepted: bool) -> Checked:
    """Apply `--classes`. `drops` tells for each source whether it drops its other boxes."""
    if table.class_names == wanted:
        return table
    place = {key: id for id, key in enumerate(distinct_keys(wanted))}
    keys = distinct_keys(table.class_names)
    ids = [place.get(key, place.get((key[0], 0), -1)) for key in keys]
    rows = np.flatnonzero((np.array(ids) < 0)[table.boxes.classes] & table.boxes.kept)
    is_dropped = drops[table.images.source[table.boxes.image[rows]]]
    if is_dropped.any() and not is_accepted:
        _refuse_mistyped(wanted, table.class_names, _used_names(table))

    names = texts(table.class_names)[table.boxes.classes[rows]]
    table = table.after(
        table.about_boxes(
            "unlisted", rows[is_dropped], "dropped {count:#box} of class {name:quoted}", "",
            total_by="name", name=names[is_dropped],
        ),
        table.about_boxes(
            "bad-class", rows[~is_dropped], "class {name:quoted} is not in --classes",
            "add it there, rename it with --map, or use --drop-unlisted",
            total_by="name", name=names[~is_dropped],
        ),
    )  # fmt: skip
    return _renumbered(table, wanted, [max(id, 0) for id in ids])


def _refuse_mistyped(wanted: list[str], known: list[str], used: list[str]) -> None:
    """Stop if a class is about to be dropped while `--classes` has a name very like its own."""
    by_key = {similarity_key(name): name for name in wanted}
    unmatched = sorted(set(wanted).difference(known))[:100]
    for name in sorted(set(used).difference(wanted)):
        key = similarity_key(name)
        alike = (typed for typed in unmatched if _is_close(key, similarity_key(typed)))
        if typed := by_key.get(key) or next(alike, None):
            found = f"--classes has {excerpt(typed)}, so the class {excerpt(name)} would be dropped"
            choices: list[Choice] = [{"map": f"{name}={typed}"}, {"accept": "similar-names"}]
            if typed in unmatched:
                choices.insert(0, {"classes": ",".join(name if n == typed else n for n in wanted)})
            raise stop(remark("similar-names", found, choices=choices))


def _is_close(a: str, b: str) -> bool:
    if a.isdecimal() or b.isdecimal():
        return False
    return (
        sorted(a.lower()) == sorted(b.lower()) or SequenceMatcher(None, a, b).ratio() >= _MISTYPED
    )


def refuse_similar_names(table: Checked) -> None:
    """Stop if two classes with boxes have names that differ only in case or in separators."""
    groups = defaultdict(list)
    for name in _used_names(table):
        groups[similarity_key(name)].append(name)
    if alike := [names for names in groups.values() if len(names) > 1]:
        found = f"the classes {' and '.join(map(excerpt, alike[0]))} may be one"
        found += f" ({plural(len(alike), 'such case')})" * (len(alike) > 1)
        merges = [f"{','.join(others)}={first}" for first, *others in alike]
        choices: list[Choice] = [{"map": merges}, {"accept": "similar-names"}]
        raise stop(remark("similar-names", found, choices=choices))


def count_classes(table: Checked, count: int | None, is_listed: bool) -> Checked:
    """Apply `--num-classes`. With no count, the highest id sets it, unless it looks a slip."""
    names = table.class_names
    if count:
        if count < len(names) or (is_listed and count != len(names)):
            raise UsageError(
                f"--num-classes is {count}, but there are {plural(len(names), 'name')}"
            )
        return replace(table, class_names=names + [str(id) for id in range(len(names), count)])
    used, highest = set(_used_names(table)), len(names) - 1
    unused = [] if table.is_counted else [name for name in names[:-1] if name not in used]
    if not unused:
        return table
    is_slip = highest >= 10 and 2 * len(unused) > highest
    finding = table.about_boxes(
        "which-classes" if is_slip else "class-gap", [(table.boxes.classes == highest).argmax()],
        "the highest class is {highest}, but no box has class {unused}",
        "if the ids start at 1, use --first-class 1; " * (unused[0] == "0")
        + "if that is right, give --num-classes {total} or --classes",
        [{"num_classes": len(names)}], highest=highest, unused=some_of(unused, 8), total=len(names),
    )  # fmt: skip
    if is_slip:
        raise stop(finding)
    return table.after(finding)
