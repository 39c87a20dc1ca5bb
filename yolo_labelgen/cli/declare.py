"""Turns the options that `settings` declares into click's."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from ..settings import OPTIONS, Settings, format_size, option_flag

F = TypeVar("F", bound=Callable[..., Any])
_SHOWN_DEFAULTS: dict[str, Callable[[Any], str]] = {
    "size": format_size,
    "anchors": lambda anchors: "YOLOv3's",
    "strides": lambda strides: ",".join(map(str, strides)),
}


def settings_options(*wanted: str) -> Callable[[F], F]:
    """Add these options, or groups of them. Values stay text, and `None` where not given."""

    def decorate(function: F) -> F:
        for name, option in reversed(OPTIONS.items()):
            if name in wanted or option.group in wanted:
                default, help = getattr(Settings, name), option.help
                if default is not None and default is not False:
                    help += f" [default: {_SHOWN_DEFAULTS.get(name, str)(default)}]"
                kind: Any = {"metavar": option.metavar} if option.metavar else {"is_flag": True}
                add_option = click.option(option_flag(name), default=None, help=help, **kind)
                function = add_option(function)
        return function

    return decorate


class Command(click.Command):
    """Lists its options under the headings of their groups."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        grouped = len(self.params) > 10
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                option = OPTIONS.get(parameter.name or "") if grouped else None
                title = option.group.title() if option else "Options"
                sections.setdefault(title, []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=26)
