"""From the paths that a source wrote to files on this machine.

One rule is chosen for a whole annotation file, never image by image: a wrong picture under a
label is worse than a missing one.
"""

import os
import posixpath
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..problems import Problem, bad_source, excerpt
from .source import Source, shown_from, some_of
from .splits import split_of_folder

IMAGE_FOLDERS = ("images", "jpegimages")
_C_LOCALE = sys.getfilesystemencoding() == "ascii"  # names on disk are UTF-8 all the same


class Rule:
    """Paths lead from `base`, once their leading part `dropped` is taken off."""

    def __init__(self, base: str, dropped: str = "") -> None:
        self.base, self.dropped = base, dropped
        self._start = os.path.join(base, "")

    def file(self, path: str) -> str:
        rest = _tidy(path).removeprefix(self.dropped)
        if _C_LOCALE:
            rest = os.fsdecode(rest.encode(errors="replace"))
        if os.sep == "/":
            return rest if rest[:1] == "/" else self._start + rest
        return os.path.normpath(os.path.join(self.base, rest))


class _Files(Sequence[str]):
    """The file of each path, worked out when it is asked for: a million would take 130 MB."""

    def __init__(self, rule: Rule, paths: list[str]) -> None:
        self._file, self._paths = rule.file, paths

    def __len__(self) -> int:
        return len(self._paths)

    def __iter__(self) -> Iterator[str]:
        return map(self._file, self._paths)

    def __getitem__(self, rows: Any) -> Any:
        paths = self._paths[rows]
        return self._file(paths) if isinstance(paths, str) else list(map(self._file, paths))


def _tidy(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def find_rule(
    paths: list[str],
    bases: list[str],
    exists: Callable[[str], bool] = os.path.isfile,
    insist: bool = False,
) -> Rule | None:
    """The rule that drops the least and finds any file. With `insist`, one inside `bases`."""
    sample = [_tidy(path) for path in paths[:: len(paths) // 100 + 1]]
    parts = sorted(sample)[len(sample) // 2].split("/") if sample else []
    leading = ["".join(f"{part}/" for part in parts[:count]) for count in range(len(parts))]
    shared = [p for p in leading if sum(s.startswith(p) for s in sample) >= 0.9 * len(sample)]
    if insist and shared and os.path.isabs("/".join(parts)):
        shared.append(shared.pop(0))
    for dropped in shared:
        for rule in (Rule(base, dropped) for base in bases):
            if any(exists(rule.file(path)) for path in sample if path.startswith(dropped)):
                return rule
    return None


def locate_images(
    source: Source, file: str, paths: list[str], split: str | None = None
) -> Sequence[str]:
    """The files of the images that `file` names.

    With `split`, which may be empty, the paths may be bare names, and their folder is looked for.
    """
    bases = [source.images] if source.images else [os.path.dirname(file), source.root]
    rule = find_rule(paths, bases, insist=bool(source.images))
    if rule is None and split is not None:
        rule = _search(source, file, paths, split)
    if rule is None and (nearby := find_rule(paths, [os.path.join(bases[0], "images")])):
        advice = f"if they are the ones, use --images {nearby.base}"
        source.findings.add(Problem("images-nearby", "found images of these names", advice, file))
    return follow(source, file, rule or Rule(bases[0]), paths)


def follow(source: Source, file: str, rule: Rule, paths: list[str]) -> Sequence[str]:
    found = _Files(rule, paths)
    if rule.dropped:
        _refuse_second_rule(source, file, rule, found)
        message = f"dropped {excerpt(rule.dropped, 200)} from the start of the paths"
        source.findings.add(
            Problem("paths-shortened", message, f"they lead from {rule.base}", file)
        )
    return found


def _refuse_second_rule(source: Source, file: str, rule: Rule, found: Sequence[str]) -> None:
    """Folders that the source tells apart may become one only by `--images`, and with no clash."""
    earlier = source.shortened.setdefault((rule.base, os.path.splitext(file)[1]), [])
    for dropped, files in earlier:
        if dropped != rule.dropped and not (source.images and set(files).isdisjoint(found)):
            both = f"{excerpt(dropped, 200)} and {excerpt(rule.dropped, 200)}"
            message = f"the images are found only if {both} are taken for one folder"
            advice = "restore the missing one; if they were merged, name the result with --images"
            if source.images:
                advice = "they hold images of the same names: give --images the folder above both"
            raise bad_source(file, message, advice, kind="which-images")
    earlier.append((rule.dropped, found))


def _search(source: Source, file: str, paths: list[str], split: str) -> Rule | None:
    top = source.images or source.root
    if not source.images and os.path.basename(top).lower().startswith("annotation"):
        top = os.path.dirname(top)
    depth = 2 + shown_from(file, top).count("/")
    found = [rule for base in source.folders(top, depth) if (rule := find_rule(paths, [base]))]
    if not found:
        return None
    least = min(len(rule.dropped) for rule in found)
    found = [rule for rule in found if len(rule.dropped) == least]
    named = {rule: split_of_folder(shown_from(rule.base, top)) for rule in found}
    fitting = [rule for rule in found if not split or named[rule] in (split, "")]
    fitting = [rule for rule in fitting if named[rule] == split] or fitting
    usual = [rule for rule in fitting if os.path.basename(rule.base).lower() in IMAGE_FOLDERS]
    if len(usual or fitting) != 1:
        message = f"its images may be those in {some_of([rule.base for rule in found], top)}"
        raise bad_source(file, message, "name their folder with --images", kind="which-images")
    return (usual or fitting)[0]
