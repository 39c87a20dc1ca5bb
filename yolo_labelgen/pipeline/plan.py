"""Which images go into which shard, and each shard's fingerprint."""

from collections import defaultdict
from typing import NamedTuple

import msgspec
import numpy as np
import xxhash

from .. import __version__
from ..geometry import Ints
from ..sources.splits import SOURCE_SPLITS
from ..store.folder import shard_name
from ..store.manifest import FORMAT_VERSION
from ..store.schema import Columns, Heading, ShardReport
from ..targets.encoder import Encoder
from .checked import Checked
from .pack import ShardJob


class ShardPlan(NamedTuple):
    name: str  # of its file
    heading: Heading
    rows: Ints  # its images in `Checked`

    def kept(self, report: ShardReport) -> Ints:
        return np.delete(self.rows, list(report.skipped))


def plan_shards(checked: Checked, encoder: Encoder) -> list[ShardPlan]:
    """Rejected images count towards a shard's size, so mending one moves no other."""
    settings, usable = checked.settings, checked.usable_images()
    recipe = settings.pixel_recipe() | settings.recorded("labels")
    labels = [grid.name for grid in encoder.grids]
    common = _hash([__version__, FORMAT_VERSION, checked.class_names, recipe])
    plans = []
    for split, members in split_rows(checked).items():
        for number, start in enumerate(range(0, len(members), settings.shard_size)):
            rows = members[start : start + settings.shard_size]
            if len(rows := rows[usable[rows]]):
                mark = _fingerprint([common, split], checked.columns(rows))
                heading = Heading(FORMAT_VERSION, mark, split, checked.class_names, labels, recipe)
                plans.append(ShardPlan(shard_name(split, number, mark), heading, rows))
    return plans


def split_rows(checked: Checked) -> dict[str, Ints]:
    numbers: dict[str, int] = defaultdict(lambda: len(numbers))
    codes = np.fromiter(map(numbers.__getitem__, checked.table.splits), np.int32)
    order = checked.settings.split or SOURCE_SPLITS
    return {split: np.flatnonzero(codes == numbers[split]) for split in order if split in numbers}


def job_for(checked: Checked, plan: ShardPlan) -> ShardJob:
    files = [checked.table.files[row] for row in plan.rows.tolist()]
    return ShardJob(plan.heading, checked.columns(plan.rows), files, checked.records[plan.rows])


def _fingerprint(context: list[str], columns: Columns) -> str:
    arrays = [xxhash.xxh3_128_hexdigest(array.tobytes()) for array in columns[1:]]
    return _hash([context, columns.paths, arrays])


def _hash(value: object) -> str:
    return xxhash.xxh3_64_hexdigest(msgspec.json.encode(value))
