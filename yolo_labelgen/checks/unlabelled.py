"""Images with no label file. A few are background, but many mean that labels are missing."""

import os
from collections import Counter

import numpy as np

from ..problems.findings import Finding, advise, remark, stop
from ..problems.wording import excerpt, plural
from ..sources.annotations import Annotations
from ..table import is_many

_CHOICES = [{"unlabelled": "background"}, {"unlabelled": "skip"}]


def skip_unlabelled(table: Annotations) -> Annotations:
    rows, message = (
        np.flatnonzero(~table.images.labelled),
        "left out {count:#image} with no label file",
    )
    return table.after(table.about_images("unlabelled", rows, message, "", total_by="all", all=0))


def take_as_background(table: Annotations, is_stated: bool) -> Finding:
    """Report the unlabelled images. Unless the user said that they are background, many stop."""
    images = table.images
    rows = np.flatnonzero(~images.labelled & images.kept)
    if len(rows) > 1 and not is_stated:
        folders = [os.path.dirname(file) for file in images.files.tolist()]
        for noun, keys in (("folder", folders), ("split", images.splits.tolist())):
            totals, counts = Counter(keys), Counter(keys[row] for row in rows)
            for key, count in counts.items():
                if is_many(count, totals[key]):
                    first = next(row for row in rows if keys[row] == key)
                    where = "here" if noun == "folder" else f"in {key or 'the source'}"
                    found = (
                        f"{count:,} of {plural(totals[key], 'image')} {where} have no label file"
                    )
                    found += f", such as {excerpt(images.paths[first], 200)}"
                    advice = f"add their labels; or {advise(_CHOICES)}"
                    raise stop(
                        remark("many-unlabelled", found, advice, folders[first], 0, _CHOICES)
                    )
    message = "{path:quoted} has no label file"
    return table.about_images("no-label", rows, message, "it counts as background")
