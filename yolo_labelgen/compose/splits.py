"""Gives every image its split. `--split` goes by contents, so that no copy leaks into another."""

import re
from dataclasses import replace

import numpy as np
import xxhash
from numpy.typing import NDArray

from ..checks.checked import Checked
from ..geometry import Ints, Texts
from ..problems.findings import Finding, remark, stop
from ..settings.job import Job
from ..table import texts
from .stratify import stratify

Hashes = NDArray[np.uint64]
_ROBOFLOW_VARIANT = re.compile(r"([^/]*?)\.rf\.[0-9a-zA-Z]{16,}[^/]*$")
_TOP_BIT = np.uint64(1 << 63)


def shuffled(keys: Hashes, seed: int) -> Hashes:
    """Return evenly spread numbers that depend on nothing but each key and the seed."""
    mixed: Hashes = keys + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # It is SplitMix64.
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def split_order(job: Job) -> list[str]:
    stated = [job.splits.split, *(spec.split for spec in job.sources)]
    usual = ["train", "val", "test", "rest", "all"]
    return list(dict.fromkeys([*(stated[0] or usual), *(n for s in stated for n in s or ())]))


def assign_splits(table: Checked, job: Job) -> Checked:
    """A source's own `split` holds first, then `--split`, and then the splits that it came with."""
    splits, source = table.images.splits.copy(), table.images.source
    shares = [spec.split or job.splits.split for spec in job.sources]
    if any(shares):
        groups, ungrouped = _groups(table, job.splits.group_by)
        table, draws = table.after(ungrouped), shuffled(groups, job.splits.seed)
        for number, own in enumerate(shares):
            if own:
                bounds = np.cumsum(list(own.values()))[:-1] * 2.0**64
                chosen = bounds.searchsorted(draws[source == number].astype(float), "right")
                splits[source == number] = texts(list(own))[chosen]
        is_free = np.array([spec.split is None for spec in job.sources])[source] & table.images.kept
        if job.splits.stratify and job.splits.split:
            chosen = stratify(table, is_free, draws, list(job.splits.split.values()))
            splits[is_free] = texts(list(job.splits.split))[chosen]
    _refuse_sources_without_splits(splits, source, job)
    is_unnamed = splits == ""
    splits[is_unnamed] = "all" if is_unnamed.all() else "rest"
    return replace(table, images=replace(table.images, splits=splits))


def _refuse_sources_without_splits(splits: Texts, source: Ints, job: Job) -> None:
    has_splits = np.bincount(source[splits != ""], minlength=len(job.sources)) > 0
    if has_splits.any() and not has_splits.all():
        found = f"has no splits, but {job.sources[has_splits.argmax()].path} has"
        advice = (
            "split all images anew with --split train=0.9,val=0.1; or give it one, with"
            ' split = "train" in its [[source]] table of --config'
        )
        path, choices = job.sources[has_splits.argmin()].path, [{"split": "train=0.9,val=0.1"}]
        raise stop(remark("which-split", found, advice, path, choices=choices))


def _groups(table: Checked, group_by: str | None) -> tuple[Hashes, Finding]:
    """Return a key for each image that it shares with all that must stay in its split.

    Those are its copies, Roboflow's variants of it, the matches of `--group-by`, and theirs.
    """
    paths = [path.replace("\\", "/") for path in table.images.paths.tolist()]
    contents = table.images.info["digest"] | _TOP_BIT
    ties, unmatched = [contents, _by_name(paths, _ROBOFLOW_VARIANT, contents, ".rf.")], []
    if group_by is not None:
        ties.append(_by_name(paths, re.compile(group_by), contents))
        unmatched = np.flatnonzero((ties[-1] == contents) & table.images.kept).tolist()
    # Each image takes the least key among those it is tied to, until none changes.
    keys, before = np.min(ties, axis=0), contents
    members = (
        [np.unique(tie, return_inverse=True)[1] for tie in ties] if (keys != before).any() else []
    )
    while (keys != before).any():
        before = keys
        for member in members:
            least = np.full(len(keys), np.iinfo(np.uint64).max, np.uint64)
            np.minimum.at(least, member, keys)
            keys = least[member]
    message, advice = "--group-by does not match {path:quoted}", "it is split by itself"
    return keys, table.about_images("ungrouped", unmatched, message, advice)


def _by_name(
    paths: list[str], pattern: re.Pattern[str], otherwise: Hashes, hint: str = ""
) -> Hashes:
    """Hash each path's match, or its groups if the pattern has any. These sort before contents."""
    keys = otherwise.copy()
    for row, path in enumerate(paths):
        if hint in path and (match := pattern.search(path)):
            text = "/".join(match.groups("")) if pattern.groups else match[0]
            keys[row] = xxhash.xxh3_64_intdigest(text.encode(errors="surrogatepass")) >> 1
    return keys
