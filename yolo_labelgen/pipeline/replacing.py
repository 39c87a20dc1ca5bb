"""Stops a run that would replace an unrelated dataset, or move its images between splits."""

from contextlib import suppress

import numpy as np
import xxhash

from ..geometry import Ints
from ..problems.errors import DatasetError
from ..problems.findings import remark, stop
from ..problems.wording import plural
from ..store.folder import OutputFolder
from ..store.origins import read_origins
from ..store.samples import StoredSamples
from ..table import group_rows
from .prepare import Prepared


def refuse_replacing(prepared: Prepared, folder: OutputFolder) -> None:
    """An image is the same as before if its contents are, or if it lies in the same place."""
    previous, images = folder.previous, prepared.table.images
    if previous is None or prepared.job.run.replace or not images.kept.any():
        return
    if origins := read_origins(folder.path, previous):
        old, new = origins.digests, images.info["digest"]
        is_related = bool(np.isin(images.info["name"], origins.locations).any())
    else:  # The record is gone, so paths and sizes must serve.
        old, new = _stored_keys(folder), _keys(images.paths.tolist(), images.sizes)
        is_related = not len(old)
    if not is_related and not np.isin(new, old).any():
        found = f"holds another dataset, of {plural(previous.images, 'image')} that this run lacks"
        advice = "give another -o; or use --replace, which deletes it"
        raise stop(remark("other-dataset", found, advice, str(folder.path), 0, [{"replace": True}]))

    if prepared.job.splits.split and len(old):
        counts = [shard.images for shard in previous.shards]
        was_in = np.repeat(np.array([shard.split for shard in previous.shards], object), counts)
        was_shared_out = np.isin(new, old[np.isin(was_in, list(prepared.job.splits.split))])
        moved = sum(
            int(
                (was_shared_out & images.kept)[rows][
                    ~np.isin(new[rows], old[was_in == split])
                ].sum()
            )
            for split, rows in group_rows(images.splits).items()
        )
        if moved:
            found = f"--split would move {plural(moved, 'image')} of this dataset to another split"
            advice = "a model trained on it would score too well; give another -o, or use --replace"
            choices = [{"replace": True}]
            raise stop(remark("other-dataset", found, advice, str(folder.path), 0, choices))


def _stored_keys(folder: OutputFolder) -> Ints:
    with suppress(DatasetError):  # A damaged dataset is about to be rebuilt.
        stored = StoredSamples(folder.path, None)
        return _keys(stored.paths(), stored.column("source_sizes"))
    return np.empty(0, np.uint64)


def _keys(paths: list[str], sizes: Ints) -> Ints:
    texts = (f"{path} {size}".encode() for path, size in zip(paths, sizes.tolist(), strict=True))
    return np.fromiter(map(xxhash.xxh3_64_intdigest, texts), np.uint64, len(paths))
