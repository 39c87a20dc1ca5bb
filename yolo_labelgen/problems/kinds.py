"""Every kind of problem, and what it does to the run."""

from enum import Enum


class Severity(str, Enum):
    """What a problem does to the run, with the gravest first."""

    FATAL = "fatal"  # The source cannot be used.
    AMBIGUOUS = "ambiguous"  # The run stops until the option that it names is given.
    ERROR = "error"  # The run fails, or with --on-error skip the image is left out.
    REPAIR = "repair"  # It is repaired and counted. With --strict it is an error.
    DROPPED = "dropped"  # It is left out because the format or an option says so, and counted.
    WARNING = "warning"
    NOTE = "note"


FAILING = Severity.FATAL, Severity.AMBIGUOUS, Severity.ERROR
COUNTED = Severity.REPAIR, Severity.DROPPED

_KINDS_BY_SEVERITY = {
    Severity.FATAL: "bad-source too-many-classes nothing-left",
    Severity.AMBIGUOUS: "which-format which-images which-encoding which-coords which-boxes"
    " which-rows which-classes which-exif which-split similar-names many-repairs many-unlabelled"
    " no-boxes other-dataset",
    Severity.ERROR: "bad-row bad-number bad-class negative-size outside-image mixed-units"
    " too-many-boxes missing-image missing-split bad-image shared-label unread-label wrong-size",
    Severity.REPAIR: "clipped zero-area repeated-box swapped-corners repeated-image no-label"
    " no-image",
    Severity.DROPPED: "crowd difficult ignored not-a-box unlisted unlabelled background",
    Severity.WARNING: "class-gap no-test-split empty-split in-two-splits ungrouped"
    " identical-across-splits missing-class stray-bytes unused-class identical-images tiny-box"
    " doubled-box odd-size odd-shape",
    Severity.NOTE: "no-slot exif-turned paths-shortened class-file polygons images-unused"
    " in-no-list parent-category poor-anchors",
}
SEVERITIES = {kind: level for level, kinds in _KINDS_BY_SEVERITY.items() for kind in kinds.split()}

SELECTABLE = [kind for kind, severity in SEVERITIES.items() if severity not in FAILING]
"""`show --problem` takes these, as a run that has them still makes a dataset."""

ABOUT_THE_READING = {"which-coords", "which-boxes", "which-rows", "which-classes", "which-exif"}
ABOUT_THE_READING |= {"which-format", "which-images", "many-repairs"}
"""A picture of the source under each reading can settle these."""
