"""How an option is declared as a field of a spec, and how a spec is made and recorded."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, TypeVar

from ..problems.errors import UsageError
from ..problems.wording import excerpt, option_flag
from . import parsers

T = TypeVar("T")
S = TypeVar("S", bound="Spec")


class Option(NamedTuple):
    default: Any
    parse: Callable[[Any], Any]
    metavar: str  # It is empty for a flag, and "a|b" for a choice.
    help: str
    recorded: bool = True  # The manifest holds it.
    common: bool = False  # `--help` shows it first.
    repeatable: bool = False

    @property
    def is_path(self) -> bool:
        return self.metavar.startswith(("DIR", "FILE"))

    def read(self, name: str, value: Any) -> Any:
        try:
            return self.parse(value)
        except (TypeError, ValueError) as expected:
            shown = " ".join(map(str, value)) if isinstance(value, tuple) else str(value)
            found = f"{option_flag(name)} is {excerpt(shown)}"
            raise UsageError(f"{found}: expected {expected}") from None


def option(default: T, parse: Callable[[Any], Any], metavar: str, help: str, **more: bool) -> T:
    """Declare a dataclass field as an option. `more` sets the last fields of `Option`."""
    declared = Option(default, parse, metavar, help, **more)
    return field(default=default, metadata={"option": declared})


def choice(default: T, values: str, help: str, **more: bool) -> T:
    return option(default, parsers.one_of(values), values, help, **more)


def flag(help: str, **more: bool) -> bool:
    return option(False, parsers.boolean, "", help, **more)


@dataclass(frozen=True)
class Spec:
    """A group of options with their types and defaults."""

    @classmethod
    def options(cls) -> dict[str, Option]:
        return {f.name: f.metadata["option"] for f in fields(cls) if f.metadata}

    @classmethod
    def parse(cls: type[S], given: Mapping[str, Any], **others: Any) -> S:
        """Make a spec from typed text, Python values or a dataset's record.

        An option that is absent or `None` takes its default, and other specs' options are passed
        over. So a dataset that was stored before an option existed still opens.
        """
        declared = cls.options().items()
        values = {n: o.read(n, given[n]) for n, o in declared if given.get(n) is not None}
        return cls(**values, **others)

    def record(self) -> dict[str, Any]:
        """Return the options that a dataset records."""
        return {name: getattr(self, name) for name, o in self.options().items() if o.recorded}
