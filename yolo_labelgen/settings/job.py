"""A whole run as the user asked for it: its sources, its output and all its options."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..problems.errors import UsageError
from ..problems.wording import option_flag, suggestion
from .recipe import Recipe, read_recipe
from .specs import (
    OPTIONS,
    CanvasSettings,
    ClassOptions,
    CodecSettings,
    LabelSettings,
    RunOptions,
    SourceOptions,
    SplitOptions,
)

Path = str | os.PathLike[str]
Sources = Path | Sequence[Path] | None

_NEEDS = {"group_by": "split", "stratify": "split", "overlap": "tile", "min_visible": "tile"}
_EXAMPLES = {"split": "train=0.9,val=0.1", "tile": "832"}


@dataclass(frozen=True)
class SourceSpec:
    """One source. Its `classes` and `split` are those of its own table in a recipe."""

    path: str
    options: SourceOptions
    classes: ClassOptions
    split: dict[str, float] | None
    own: frozenset[str]  # These options were given for this source, and for no other.


@dataclass(frozen=True)
class Job:
    sources: tuple[SourceSpec, ...]
    output: str | None
    shared: SourceOptions  # These were given for all sources.
    classes: ClassOptions
    canvas: CanvasSettings
    labels: LabelSettings
    splits: SplitOptions
    codec: CodecSettings
    run: RunOptions
    given: frozenset[str]  # An option that is given, even at its default, answers a question.


def make_job(
    sources: Sources,
    options: Mapping[str, Any],
    output: Path | None = None,
    config: Path | None = None,
) -> Job:
    """Check a caller's arguments, and lay them over the recipe file `config`, if there is one."""
    if unknown := next((name for name in options if name not in OPTIONS), None):
        raise UsageError(f"there is no option {unknown!r}; {suggestion(unknown, list(OPTIONS))}")
    typed = {name: value for name, value in options.items() if value is not None}
    recipe = Recipe({}, [], None) if config is None else read_recipe(os.fspath(config))
    given = recipe.options | typed
    for name, needed in _NEEDS.items():
        if given.get(name) and needed not in given:
            example = f"{option_flag(needed)} {_EXAMPLES[needed]}"
            raise UsageError(f"{option_flag(name)} needs {option_flag(needed)}, such as {example}")

    paths = [sources] if isinstance(sources, str | os.PathLike) else list(sources or [])
    tables = [{"path": os.fspath(path)} for path in paths] or recipe.sources
    if not tables:
        raise UsageError("give a SOURCE: an annotation file, a dataset's folder or a zip file")
    specs = tuple(
        SourceSpec(
            table["path"],
            SourceOptions.parse(recipe.options | table | typed),
            ClassOptions.parse(table),
            SplitOptions.parse(table).split,
            frozenset(table if len(tables) > 1 else given | table),
        )
        for table in tables
    )
    return Job(
        specs,
        recipe.output if output is None else os.fspath(output),
        SourceOptions.parse(given) if len(specs) > 1 else specs[0].options,
        ClassOptions.parse(given),
        CanvasSettings.parse(given),
        LabelSettings.parse(given),
        SplitOptions.parse(given),
        CodecSettings.parse(given),
        RunOptions.parse(given),
        frozenset(given),
    )
