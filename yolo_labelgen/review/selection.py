"""Finds the samples and boxes that a question is about, and what is known to be wrong with them."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..checks import suspects
from ..geometry import Bools, Ints, is_repeated, offsets_of, run_blocks, run_of_item
from ..problems.errors import DatasetError, UsageError
from ..problems.kinds import SELECTABLE
from ..problems.wording import excerpt, suggestion
from ..sources.class_lists import tidy_name
from ..store.origins import Origins, SampleProblems, read_origins
from ..store.samples import StoredSamples
from ..workers.threads import map_ahead, usable_cores

LIVE_KINDS = {
    "no-slot": "the box has no slot in the label tensors",
    "doubled-box": "two boxes seem to be on one object",
    "odd-size": "the box's size is far from the usual one of its class",
    "odd-shape": "the box's shape is far from the usual one of its class",
    "tiny-box": f"the box has a side under {suspects.TINY_PIXELS} pixels",
    "identical-images": "another sample has the same pixels",
}
"""These are found from the stored boxes, so they need no record."""


class Query(NamedTuple):
    """A sample matches if it meets every field that is given, in any one of its values."""

    classes: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    smaller_than: float | None = None


class Selection(NamedTuple):
    samples: Ints  # These are numbered through the whole dataset, whatever the split.
    is_selected: Bools  # It has a value for each of the dataset's boxes.


class Review:
    """A dataset's boxes in memory, with one split of it, or all, under review."""

    def __init__(self, path: str, split: str | None) -> None:
        self.stored, self.split = StoredSamples(path, None), split
        self.manifest = manifest = self.stored.manifest
        own = manifest.shards_of(split)
        first = sum(shard.images for shard in manifest.shards[: manifest.shards.index(own[0])])
        self.span = range(first, first + sum(shard.images for shard in own))
        """These are the split's samples. The user counts from its start."""
        self._first_box = offsets_of([shard.boxes for shard in manifest.shards])
        self._found: dict[str, list[SampleProblems]] = {}

    @cached_property
    def columns(self) -> tuple[Any, Ints, Ints]:
        """These are all boxes, their classes, and the offset of each sample's."""
        return self.stored.all_boxes()

    @cached_property
    def sample_of_box(self) -> Ints:
        return run_of_item(self.columns[2])

    @cached_property
    def origins(self) -> Origins | None:
        return read_origins(self.stored.folder, self.manifest)

    @property
    def _recorded(self) -> list[SampleProblems]:
        return self.origins.problems if self.origins else []

    def boxes_of(self, sample: int) -> range:
        """Return the numbers of a sample's boxes. Only its own shard is read for this."""
        number, row = self.stored.locate(sample)
        return range(*(self._first_box[number] + self.stored.box_offsets(number)[row : row + 2]))

    def split_of(self, sample: int) -> str:
        return self.stored.shards[self.stored.locate(sample)[0]].split

    def select(self, query: Query) -> Selection:
        boxes, classes, offsets = self.columns
        is_selected = np.zeros(len(boxes), bool)
        is_selected[offsets[self.span.start] : offsets[self.span.stop]] = True
        matches = np.zeros(len(self.stored), bool)
        matches[self.span.start : self.span.stop] = True
        if query.classes:
            is_selected &= self._wanted_classes(query.classes)[classes]
        if query.smaller_than is not None:
            is_selected &= np.minimum(boxes[:, 2], boxes[:, 3]) < query.smaller_than
        if query.names:
            matches &= self._named(query.names)
        needs_box = np.full(len(matches), bool(query.classes) or query.smaller_than is not None)
        if query.problems:
            is_whole, is_faulty = self._faulty(query.problems)
            is_selected &= is_faulty | is_whole[self.sample_of_box]
            needs_box |= ~is_whole
        has_box = np.zeros(len(matches), bool)
        has_box[self.sample_of_box[is_selected]] = True
        matches &= has_box | ~needs_box
        if query.names:
            is_selected &= matches[self.sample_of_box]
        return Selection(np.flatnonzero(matches), is_selected)

    def selected(self, selection: Selection) -> tuple[Any, Ints, Ints]:
        """Return the selected boxes, their classes, and how many each selected sample has."""
        boxes, classes, _ = self.columns
        counts = np.bincount(self.sample_of_box[selection.is_selected], minlength=len(self.stored))
        return (
            boxes[selection.is_selected],
            classes[selection.is_selected],
            counts[selection.samples],
        )

    def boxes_per_grid(self, selection: Selection) -> list[int]:
        """Count the selected boxes that have a slot in each grid."""
        whole = self.manifest.counts(self.split)
        if selection.is_selected.sum() == whole.boxes:
            return whole.slots.boxes_per_grid
        encoder, (boxes, _, offsets) = self.stored.encoder, self.columns
        in_grid = np.zeros((len(encoder.grids), len(boxes)), bool)
        for first, taken in encoder.assign_all(boxes, offsets):
            in_grid[encoder.grids_of(taken), first + taken.boxes] = True
        counts: list[int] = (in_grid & selection.is_selected).sum(axis=1).tolist()
        return counts

    def problems(self, kind: str) -> list[SampleProblems]:
        if kind not in self._found:
            found = [self._find(kind)] if kind in LIVE_KINDS else self._recorded
            self._found[kind] = [problem for problem in found if problem.kind == kind]
        return self._found[kind]

    def known_kinds(self, recorded_only: bool = False) -> list[str]:
        recorded = [problem.kind for problem in self._recorded]
        return list(dict.fromkeys([*recorded, *([] if recorded_only else LIVE_KINDS)]))

    def notes(self, samples: Ints, kinds: list[str]) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield each problem of these kinds on these samples, with its sample."""
        for problem in (found for kind in kinds for found in self.problems(kind)):
            for case in np.flatnonzero(np.isin(problem.samples, samples)).tolist():
                sample, box = int(problem.samples[case]), int(problem.boxes[case])
                message = (
                    problem.messages[case] if problem.messages else LIVE_KINDS.get(problem.kind)
                )
                place = self.place(sample, box)
                if self.origins and len(problem.places):
                    place = self.origins.describe(problem.places[case])
                number = None if box < 0 else box - self.boxes_of(sample).start
                note = {"kind": problem.kind, "message": message or problem.kind, "box": number}
                yield sample, note | {"file": place[0], "line": place[1]}

    def place(self, sample: int, box: int = -1) -> tuple[str | None, int | str | None]:
        """Return the annotation file and line of a box, or else those of its sample."""
        if self.origins is None:
            return None, None
        own = self.origins.describe(self.origins.sample_places[sample])
        if box < 0 and (boxes := self.boxes_of(sample)):
            # A list may have named the image, but the file that labels it is of more use.
            first = self.origins.describe(self.origins.box_places[boxes[0]])
            return own if first[0] == own[0] else (first[0], None)
        return own if box < 0 else self.origins.describe(self.origins.box_places[box])

    def _wanted_classes(self, wanted: tuple[str, ...]) -> Bools:
        names, is_wanted = self.manifest.classes, np.zeros(len(self.manifest.classes), bool)
        for given in map(tidy_name, wanted):
            for part in [given] if given in names else re.split(" ?[,，] ?", given):
                ids = [id for id, name in enumerate(names) if tidy_name(name) == part]
                if not ids and not (part.isdecimal() and int(part) < len(names)):
                    raise UsageError(
                        f"there is no class {excerpt(part)}; {suggestion(part, names)}"
                    )
                is_wanted[ids or int(part)] = True
        return is_wanted

    def _named(self, globs: tuple[str, ...]) -> Bools:
        """A pattern matches a whole path or any end of it that starts at a folder, in any case."""
        parts = [glob.replace("\\", "/") for glob in globs]
        parts += [part.replace("[", "[[]") for part in parts if "[" in part]  # It may be a name's.
        parts += [f"*/{part}" for part in parts if not part.startswith("*")]
        match = re.compile("|".join(map(fnmatch.translate, parts)), re.IGNORECASE).match
        return np.array(
            [match(path.replace("\\", "/")) is not None for path in self.stored.paths()]
        )

    def _faulty(self, kinds: tuple[str, ...]) -> tuple[Bools, Bools]:
        """Tell which samples have one of these problems as a whole, and which boxes have one."""
        is_whole, is_faulty = np.zeros(len(self.stored), bool), np.zeros(len(self.columns[0]), bool)
        for kind in (part for given in kinds for part in given.split(",")):
            if kind not in SELECTABLE:
                raise UsageError(
                    f"there is no --problem {excerpt(kind)}; {suggestion(kind, SELECTABLE)}"
                )
            if kind not in LIVE_KINDS and self.origins is None:
                advice = "run convert again, which writes it"
                raise DatasetError(f"--problem {kind} needs the record of the repairs: {advice}")
            for problem in self.problems(kind):
                is_whole[problem.samples[problem.boxes < 0]] = True
                is_faulty[problem.boxes[problem.boxes >= 0]] = True
        return is_whole, is_faulty

    def _find(self, kind: str) -> SampleProblems:
        boxes, classes, offsets = self.columns
        nowhere = np.empty((0, 2), np.int32)
        if kind == "identical-images":
            samples = np.flatnonzero(is_repeated(self.stored.column("image_keys")))
            return SampleProblems(kind, samples, np.full(len(samples), -1), nowhere, [])
        if kind == "no-slot":
            blocks = run_blocks(offsets, 1 << 18) if self.manifest.counts().slots.lost else []
            parts = (offsets[block.start : block.stop + 1] for block in blocks)
            lost_in = partial(self.stored.encoder.without_slot, boxes)
            found = np.concatenate([nowhere[:, 0], *map_ahead(lost_in, parts, usable_cores())])
        elif kind == "doubled-box":
            found = np.unique(suspects.doubled_boxes(boxes, offsets))
        elif kind == "tiny-box":
            found = suspects.tiny_boxes(boxes)
        else:
            measure = suspects.odd_sizes if kind == "odd-size" else suspects.odd_shapes
            found = np.flatnonzero(measure(boxes, classes).scores > 1)
        return SampleProblems(kind, self.sample_of_box[found], found, nowhere, [])
