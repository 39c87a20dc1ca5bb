"""Gives each of a source's boxes its class, in one table of names for the whole source."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ..geometry import Bools, Floats, Ints, blocks, offsets_of
from ..problems.findings import Finding, remark, stop
from ..problems.wording import excerpt
from ..settings.specs import MAX_CLASSES, ClassOptions, SourceOptions
from ..sources.annotations import Annotations
from ..sources.class_lists import ClassList, check_class_count, class_list, read_class_list

_BACKGROUND = re.compile(r"_*(background|bg|none|void|unlabell?ed|背景)_*", re.IGNORECASE)
_CHANCE = 0.01  # If no box has class 0, and that is less likely than this, the ids may start at 1.


class Naming(NamedTuple):
    """What a source's ids stand for, once the options have had their say."""

    names: list[str]  # It is empty if the classes have no names.
    total: int | None  # It is `None` if only the highest id can tell.
    lists: list[ClassList | None]  # It has the source's lists in their order, or `None` if unused.
    is_open: bool  # Later options say what becomes of a name that is in no list.


def wanted_list(options: ClassOptions, encoding: str | None) -> ClassList | None:
    """Return the list that `--classes` gives."""
    if isinstance(options.classes, str):
        return read_class_list(options.classes, encoding or "utf-8")
    return None if options.classes is None else class_list(options.classes, "")


def similarity_key(name: str) -> str:
    """Return what is left of a name when case and separators do not count.

    Single characters keep their case, as `a` and `A` are two classes in a set of letters.
    """
    return name if len(name) == 1 else re.sub(r"(?<!\d)[\s_-]+|[\s_-]+(?!\d)", "", name.casefold())


def distinct_keys(names: list[str]) -> list[tuple[str, int]]:
    """Tell equal names apart by their count, as Roboflow's COCO files can have two of one name."""
    seen, keys = Counter[str](), []
    for name in names:
        keys.append((name, seen[name]))
        seen[name] += 1
    return keys


def choose_naming(table: Annotations, options: ClassOptions, wanted: ClassList | None) -> Naming:
    renamed, given = list(options.map or ()), wanted.names if wanted else []

    def is_replaced(found: ClassList) -> bool:
        """A list that only lay nearby yields to options that are plainly about other classes."""
        if not (found.is_hint and given):
            return found.is_hint and (options.num_classes or MAX_CLASSES) < len(found.names)
        keys = set(map(similarity_key, given + renamed))
        return keys.isdisjoint(map(similarity_key, found.names))

    lists = [None if is_replaced(each) or not each.names else each for each in table.class_lists]
    names, has_ids = _joined([each for each in lists if each]), not table.boxes.word.all()
    if not names and not has_ids and len(table.boxes):
        kept = {table.words[word] for word in np.unique(table.boxes.word[table.boxes.kept])}
        names = sorted(kept.union(set(table.words) - {"", "__ignore__"}))
    elif (
        wanted and given[: len(names)] == names and (names or not any(map(str.isdecimal, renamed)))
    ):
        names, lists = given, [*lists, wanted]
    stated = [options.num_classes, *(each.count for each in table.class_lists)]
    count = max(next(filter(None, stated), 0), len(names))
    names = names + [str(id) for id in range(len(names), count)] if names else []
    check_class_count(count, table.origins[0].file)
    return Naming(names, count or None, lists, is_open=bool(wanted or renamed))


def _joined(lists: list[ClassList]) -> list[str]:
    """Match the lists' names, and order them by their ranks, or else as they first appear."""
    ranks: dict[tuple[str, int], Any] = {}
    for each in lists:
        for index, key in enumerate(distinct_keys(each.names)):
            ranks.setdefault(key, each.ranks[index] if each.ranks else len(ranks))
    return [name for name, _ in sorted(ranks, key=ranks.__getitem__)]


class Numbered(NamedTuple):
    names: list[str]
    classes: Ints  # (M,) is 0 for a box that `found` rejects.
    found: list[Finding]


def number_classes(
    table: Annotations, naming: Naming, options: SourceOptions, counts_ids: bool
) -> Numbered:
    """Turn ids and names into places in one table. `counts_ids` is set if people write the ids."""
    boxes, first = table.boxes, (options.first_class or 0) * counts_ids
    names, words = list(naming.names), sorted(set(table.words[1:]) - {"", "__ignore__"})
    if naming.is_open and names:
        names += sorted(set(words).difference(names))
    place = {key: id for id, key in enumerate(distinct_keys(names))}
    of_word = np.array([place.get((word, 0), -1) for word in table.words])

    # Each list's ids lead into the table. A list that starts the table may use all of it.
    whole = list(range(naming.total or MAX_CLASSES))
    own = naming.lists[: len(table.class_lists)]
    leads = [
        [place[key] for key in distinct_keys(each.names)]
        if each and (len(own) > 1 or each.names != names[: len(each.names)])
        else whole
        for each in [*own, None]
    ]
    lengths, lead = np.array(list(map(len, leads))), np.concatenate(leads)
    starts, classes = offsets_of(lengths)[:-1], np.empty(len(boxes), np.int32)
    used = np.zeros(MAX_CLASSES + 1, np.int64)
    for block in blocks(len(boxes)):
        ids, word = boxes.values[block, 0] - first, boxes.word[block]
        which = table.list_of_origin[boxes.places[block, 0]]
        is_id = _is_whole(ids) & (word == 0)
        at = np.where(is_id, ids, 0).clip(0, MAX_CLASSES).astype(np.int64)
        by_id = np.where(
            is_id & (at < lengths[which]), lead.take(starts[which] + at, mode="clip"), -1
        )
        classes[block] = np.where(word > 0, of_word[word], by_id)
        used += np.bincount(at[is_id], minlength=len(used))

    if counts_ids and used.any():
        _refuse_blank_places(naming, used)
        if options.first_class is None:
            _refuse_ids_from_one(table, naming, used)
    _refuse_misread_names(table, names, options)
    bad = np.flatnonzero((classes < 0) & boxes.kept)
    found = _bad_classes(table, bad, first, lengths[table.list_of_origin[boxes.places[bad, 0]]])
    count = naming.total or int(classes[boxes.kept].max(initial=0)) + 1
    return Numbered(names or [str(id) for id in range(count)], classes.clip(0), found)


def _is_whole(ids: Floats) -> Bools:
    whole: Bools = (ids >= 0) & (ids == np.floor(ids))
    return whole


def _bad_classes(table: Annotations, bad: Ints, first: int, lengths: Ints) -> list[Finding]:
    ids, word = table.boxes.values[bad, 0], table.boxes.word[bad]
    names, is_whole = np.array(table.words, object)[word], _is_whole(ids - first)
    more = "correct it, or give every class with --classes or --num-classes"
    cases = [
        (word > 0, "class {name:quoted} is neither an id nor a known name", "list it in --classes"),
        ((word == 0) & ~is_whole, "class {id:g} is not a whole number from {first}",
         "correct it, or see --class-at"),
        ((word == 0) & is_whole & (lengths < MAX_CLASSES),
         "class {id:g} is outside {first} to {last}", more),
        ((word == 0) & is_whole & (lengths >= MAX_CLASSES),
         f"class {{id:g}} is outside the limit of {MAX_CLASSES:,} classes", "correct it"),
    ]  # fmt: skip
    return [
        table.about_boxes(
            "bad-class", bad[at], message, advice,
            id=ids[at], name=names[at], first=first, last=lengths[at] + first - 1,
        )
        for at, message, advice in cases
    ]  # fmt: skip


def _refuse_blank_places(naming: Naming, used: Ints) -> None:
    for each in filter(None, naming.lists):
        if each.blank_at and not used[each.blank_at] and used[each.blank_at :].any():
            found = (
                f"a blank line before {excerpt(each.names[each.blank_at])} may stand for a class"
            )
            advice = (
                f"write a name there if class {each.blank_at} has none, or else remove the line"
            )
            raise stop(remark("which-classes", found, advice, each.file))


def _refuse_ids_from_one(table: Annotations, naming: Naming, used: Ints) -> None:
    count, highest = naming.total, int(np.flatnonzero(used)[-1])
    if used[0] or count is None or highest > count:
        return
    if highest < count:
        if not (naming.names and used[1]) or _BACKGROUND.fullmatch(naming.names[0]):
            return
        some = slice(100_000)
        chances = len(np.unique(table.boxes.image[some] * 1e5 + table.boxes.values[some, 0]))
        if (1 - 1 / count) ** chances > _CHANCE:
            return
    first = f", {excerpt(naming.names[0])}," if naming.names else ""
    found = f"class 0{first} has no box, so the ids may be 1-based"
    choices = [{"first_class": 1}, {"first_class": 0}]
    file = table.origins[table.boxes.places[0, 0]].file
    raise stop(remark("which-classes", found, "", file, choices=choices))


def _refuse_misread_names(table: Annotations, names: list[str], options: SourceOptions) -> None:
    """Short Chinese text can be valid in both GBK and UTF-8, and is garbled in the wrong one."""
    foreign, encoding = [name for name in names if not name.isascii()], options.encoding
    with suppress(UnicodeError):
        if encoding is None and foreign and all(map(_is_jumble, foreign)):
            other = "\n".join(foreign).encode().decode("gb2312").partition("\n")[0]
            choices = [{"encoding": "gbk"}, {"encoding": "utf-8"}]
            found = f"the class {excerpt(foreign[0])} may be {excerpt(other)} in GBK"
            raise stop(remark("which-encoding", found, "", table.origins[0].file, choices=choices))
    for name in foreign if encoding and not encoding.startswith("utf") else []:
        with suppress(UnicodeError):
            if max(other := name.encode(encoding or "").decode()) > "\u2e7f":
                found = f"the class {excerpt(name)} is {excerpt(other)} in UTF-8"
                advice = f"save all files as UTF-8, and leave out --encoding {encoding}"
                raise stop(remark("which-encoding", found, advice, table.origins[0].file))


def _is_jumble(name: str) -> bool:
    """Tell whether a name is no word in any alphabet, as GBK that is read as UTF-8 is none."""
    scripts = {unicodedata.name(character, "").partition(" ")[0] for character in name}
    is_word = len(scripts) == 1 and "LATIN" not in scripts and len(name) > 1
    return not is_word and all("\x80" <= character < "\u0800" for character in name)
