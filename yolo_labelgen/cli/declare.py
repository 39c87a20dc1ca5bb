"""Turns the options that `settings` declares into click's."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from ..problems.wording import format_size, option_flag
from ..settings.specs import OPTIONS, SPECS

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(readable=False)
"""This only makes the shell complete paths. What is wrong with one is said when it is used."""

_HEADINGS = {name: title for title, specs in SPECS.items() for s in specs for name in s.options()}
_SHOWN_DEFAULTS: dict[str, Callable[[Any], str]] = {
    "size": format_size,
    "anchors": lambda anchors: "YOLOv3's",
    "strides": lambda strides: ",".join(map(str, strides)),
}


def completing(words: list[str]) -> Callable[..., list[str]]:
    return lambda context, parameter, typed: [word for word in words if word.startswith(typed)]


def is_under(name: str, *headings: str) -> bool:
    return name in headings or _HEADINGS.get(name) in headings


def settings_options(*wanted: str) -> Callable[[F], F]:
    """Add these options, or all under these headings. Values stay text until a spec reads them."""

    def decorate(function: F) -> F:
        for name, option in reversed(OPTIONS.items()):
            if is_under(name, *wanted):
                help, more = option.help, dict[str, Any](multiple=option.repeatable)
                if option.default not in (None, ()) and option.default is not False:
                    help += f" [default: {_SHOWN_DEFAULTS.get(name, str)(option.default)}]"
                more |= {"metavar": option.metavar} if option.metavar else {"is_flag": True}
                if option.is_path:
                    more["type"] = PATH
                elif "|" in option.metavar and option.metavar == option.metavar.lower():
                    more["shell_complete"] = completing(option.metavar.split("|"))
                function = click.option(option_flag(name), default=None, help=help, **more)(
                    function
                )
        return function

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that were typed."""
    return {name: value for name, value in options.items() if value not in (None, ())}


class Command(click.Command):
    """Lists its own and the common options first, and the others under their headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                name = parameter.name or ""
                is_rare = name in OPTIONS and len(self.params) > 10
                is_rare = is_rare and (self.name == "show" or not OPTIONS[name].common)
                title = f"More options: {_HEADINGS[name]}" if is_rare else "Options"
                if is_rare and self.name == "show":
                    title = "For a SOURCE that is not converted yet"
                sections.setdefault(title, []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=26)
