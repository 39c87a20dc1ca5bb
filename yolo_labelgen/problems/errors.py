"""The errors that callers catch."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .findings import Findings


class LabelgenError(Exception):
    """This is the base of every error that a user can cause and correct."""


class UsageError(LabelgenError, ValueError):
    """An option or an argument is wrong."""


class DatasetError(LabelgenError):
    """A converted dataset is missing, damaged, replaced or in use."""


class DataError(LabelgenError):
    """The source has errors, so nothing was published. `problems` iterates over all findings."""

    def __init__(self, problems: Findings) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        return self.problems.headline()
